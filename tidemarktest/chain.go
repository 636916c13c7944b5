package tidemarktest

import "github.com/tidemark/tidemark/internal/simulator"

type (
	// Tx is a transaction: its Source, Memo and Ops, and whether it Failed or is a FeeBump.
	Tx = simulator.Tx
	// Op is an operation. From gives it a source of its own, Moving adds balance
	// changes to a call, and With sets a field of its record to raw JSON.
	Op = simulator.Op
	// BalanceChange is a transfer, mint, burn or clawback by an asset contract.
	BalanceChange = simulator.BalanceChange
)

// Native is the network's own asset.
const Native = simulator.Native

// Addresses and assets. A name always gives the same valid address.
var (
	Account  = simulator.Account  // (name)
	Contract = simulator.Contract // (name)
	Muxed    = simulator.Muxed    // (account, id)
	Asset    = simulator.Asset    // (code, issuer)
)

// Memos.
var (
	TextMemo = simulator.TextMemo
	IDMemo   = simulator.IDMemo
	HashMemo = simulator.HashMemo
)

// Operations. Amounts are decimal text in units.
var (
	Payment       = simulator.Payment               // (to, asset, amount)
	PathPayment   = simulator.PathPaymentStrictSend // (to, asset, amount, sentAsset, sentAmount)
	CreateAccount = simulator.CreateAccount         // (account, startingBalance)
	Merge         = simulator.Merge                 // (into, balance)
	Clawback      = simulator.Clawback              // (from, asset, amount)
	Invoke        = simulator.Invoke                // (contract, function, args…)
)

// Arguments for [Invoke], which takes any xdr.ScVal.
var (
	Address = simulator.Address
	I128    = simulator.I128
	U64     = simulator.U64
	Bool    = simulator.Bool
	Symbol  = simulator.Symbol
)
