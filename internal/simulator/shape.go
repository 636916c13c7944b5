package simulator

// A Shape says what random ledgers look like. Shares run from 0 to 1. Copy one of the presets and vary it.
//
// Random operations pass between Account("user-0"), Account("user-1") and so on, of which the first are the busiest.
// Random calls go to Contract("token-0") to Contract("token-7") as transfer(address, address, i128), and to
// Contract("bonds") as create_bond(address, i128, u64).
type Shape struct {
	EmptyLedgers   float64 // share of ledgers without a transaction
	MinOps, MaxOps int     // successful operations in any other ledger
	Accounts       int     // size of the pool of accounts

	// Shares of transactions.
	Failed    float64 // below 1; they come on top of the successful operations
	Contracts float64 // one contract call or constructor
	Several   float64 // 2 to 8 operations
	Long      float64 // 9 to 100 operations
	FeeBumps  float64
	Memos     float64

	Muxed  float64 // share of senders and receivers that are M addresses
	Oddity float64 // share of memos, amounts and calls that are legal but awkward
	Mix    Mix
}

// A Mix weighs the operations of transactions that call no contract. The zero Mix gives only payments.
type Mix struct {
	Payment, StrictSend, StrictReceive int
	CreateAccount, Merge, Clawback     int
	SellOffer, BuyOffer, PassiveOffer  int
	ClaimableBalance, Trust, ExtendTTL int
}

var (
	// Mainnet is the public network in 2026: about 420 successful operations in 125 transactions a ledger.
	Mainnet = Shape{
		MinOps: 280, MaxOps: 560, Accounts: 50_000,
		Failed: 0.47, Contracts: 0.11, Several: 0.36, Long: 0.06, FeeBumps: 0.12, Memos: 0.05,
		Muxed: 0.002, Oddity: 0.01,
		Mix: Mix{
			Payment: 322, StrictSend: 35, StrictReceive: 13, CreateAccount: 1, Merge: 1,
			SellOffer: 358, BuyOffer: 200, ClaimableBalance: 171, Trust: 18,
		},
	}

	// Small has up to 12 operations a ledger, and within a few hundred ledgers every case that a reader must handle.
	Small = Shape{
		EmptyLedgers: 0.33, MinOps: 1, MaxOps: 12, Accounts: 12,
		Failed: 0.15, Contracts: 0.25, Several: 0.3, FeeBumps: 0.2, Memos: 0.5,
		Muxed: 0.2, Oddity: 0.3,
		Mix: Mix{
			Payment: 8, StrictSend: 2, StrictReceive: 2, CreateAccount: 2, Merge: 2, Clawback: 1,
			SellOffer: 1, BuyOffer: 1, PassiveOffer: 1, ClaimableBalance: 1, Trust: 1, ExtendTTL: 1,
		},
	}

	// Sparse is Small with nine ledgers in ten empty.
	Sparse = func() Shape {
		shape := Small
		shape.EmptyLedgers, shape.MaxOps = 0.9, 3
		return shape
	}()
)
