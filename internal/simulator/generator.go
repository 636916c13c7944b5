package simulator

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

var (
	assetCodes = []string{"USDC", "yXLM", "AQUA", "EURC", "LONGASSET123", "BTC", "usd", "SILVER"}
	oddTexts   = []string{"", "nul\x00inside", "\x00", "bad\xff\xfebytes", "<a&b> \"é\" \u2028\n", `back\slash \u0000`}
	oddIDs     = []uint64{0, 1<<53 + 1, math.MaxUint64}
)

// A generator draws the transactions of random ledgers.
type generator struct {
	*rand.Rand
	shape    Shape
	accounts []string // derived when first drawn
	assets   []string // the issued ones
	tokens   []string // their contracts
	bonds    string
	choices  []choice
	weight   int // of all choices
}

type choice struct {
	weight int
	draw   func() Op
}

func newGenerator(seed uint64, shape Shape) *generator {
	if shape.Failed >= 1 {
		panic("simulator: Shape.Failed must be below 1")
	}
	g := &generator{
		Rand:     rand.New(rand.NewPCG(seed, 0)),
		shape:    shape,
		accounts: make([]string, max(shape.Accounts, 1)),
		bonds:    Contract("bonds"),
	}
	for i, code := range assetCodes {
		g.assets = append(g.assets, Asset(code, Account("issuer-"+code)))
		g.tokens = append(g.tokens, Contract("token-"+strconv.Itoa(i)))
	}
	mix := shape.Mix
	g.choices = []choice{
		{mix.Payment, func() Op { return Payment(g.address(), g.asset(), g.amount()) }},
		{mix.StrictSend, func() Op {
			return PathPaymentStrictSend(g.address(), g.asset(), g.amount(), g.issued(), g.amount())
		}},
		{mix.StrictReceive, func() Op {
			return PathPaymentStrictReceive(g.address(), g.issued(), g.amount(), g.asset(), g.amount())
		}},
		{mix.CreateAccount, func() Op { return CreateAccount(g.account(), g.amount()) }},
		{mix.Merge, func() Op { return Merge(g.address(), g.amount()) }},
		{mix.Clawback, func() Op { return Clawback(g.address(), g.issued(), g.amount()) }},
		{mix.SellOffer, func() Op { return SellOffer(g.Uint64N(2e9), g.issued(), g.asset(), g.amount()) }},
		{mix.BuyOffer, func() Op { return BuyOffer(g.Uint64N(2e9), g.asset(), g.issued(), g.amount()) }},
		{mix.PassiveOffer, func() Op { return PassiveOffer(g.issued(), Native, g.amount()) }},
		{mix.ClaimableBalance, func() Op { return ClaimableBalance(g.account(), g.issued(), g.amount()) }},
		{mix.Trust, func() Op { return Trust(g.issued()) }},
		{mix.ExtendTTL, func() Op { return ExtendTTL(g.between(1, 500_000)) }},
	}
	for _, c := range g.choices {
		g.weight += c.weight
	}
	return g
}

func (g *generator) ledger() []Tx {
	if g.chance(g.shape.EmptyLedgers) {
		return nil
	}
	var txs []Tx
	for room := g.between(g.shape.MinOps, g.shape.MaxOps); room > 0; {
		tx := Tx{
			Source:  g.address(),
			Memo:    g.memo(),
			Failed:  g.chance(g.shape.Failed),
			FeeBump: g.chance(g.shape.FeeBumps),
		}
		if tx.Failed {
			tx.Ops = g.operations(3) // most failures are short races between bots
		} else {
			tx.Ops = g.operations(room)
			room -= len(tx.Ops)
		}
		txs = append(txs, tx)
	}
	return txs
}

func (g *generator) operations(most int) []Op {
	length := 1
	switch x, s := g.Float64(), g.shape; {
	case x < s.Contracts:
		return []Op{g.contractOperation()}
	case x < s.Contracts+s.Several:
		length = 2 + g.skewed(7)
	case x < s.Contracts+s.Several+s.Long:
		length = 9 + g.skewed(92)
	}
	ops := make([]Op, min(length, most))
	for i := range ops {
		ops[i] = g.classicOperation()
		if ops[i].source == "" && g.chance(0.1) {
			ops[i] = ops[i].From(g.address())
		}
	}
	return ops
}

func (g *generator) classicOperation() Op {
	n := g.IntN(max(g.weight, 1))
	for _, c := range g.choices {
		n -= c.weight
		if n < 0 {
			return c.draw()
		}
	}
	return g.choices[0].draw()
}

func (g *generator) contractOperation() Op {
	from, stroops := g.account(), 1+g.Int64N(1e11)
	switch {
	case g.chance(g.shape.Oddity / 3):
		return Construct(Address(g.bonds), Symbol("create_bond"), Address(from), I128(stroops), U64(86400))
	case g.chance(0.5):
		return Invoke(g.bonds, "create_bond", Address(from), I128(stroops), U64(86400*(1+g.Uint64N(365))))
	}
	token, to := g.skewed(len(g.tokens)), g.address()
	op := Invoke(g.tokens[token], "transfer", Address(from), Address(parseParty(to).account), I128(stroops)).
		Moving(BalanceChange{Type: "transfer", From: from, To: to, Asset: g.assets[token], Amount: units(stroops)})
	if g.chance(g.shape.Oddity) {
		op = op.Moving(
			BalanceChange{
				Type: "mint", To: g.bonds, Asset: g.issued(), Amount: "17014118346046923173168730371588.4105727",
			},
			BalanceChange{Type: "transfer", From: g.bonds, To: g.account(), Asset: Native, Amount: g.amount()},
			BalanceChange{
				Type: pick(g, []string{"burn", "clawback"}), From: g.account(), Asset: g.issued(), Amount: g.amount(),
			},
		)
	}
	return op
}

func (g *generator) memo() Memo {
	if !g.chance(g.shape.Memos) {
		return Memo{}
	}
	if !g.chance(g.shape.Oddity) {
		if g.chance(0.2) {
			return IDMemo(g.Uint64N(1e9))
		}
		return TextMemo("order " + strings.ToUpper(strconv.FormatUint(g.Uint64N(1e12), 36)))
	}
	var hash [32]byte
	binary.BigEndian.PutUint64(hash[12:], g.Uint64())
	text := TextMemo(pick(g, oddTexts))
	return pick(g, []Memo{text, text, text, IDMemo(pick(g, oddIDs)), HashMemo(hash), ReturnMemo(hash)})
}

func (g *generator) account() string {
	i := g.skewed(len(g.accounts))
	if g.accounts[i] == "" {
		g.accounts[i] = Account("user-" + strconv.Itoa(i))
	}
	return g.accounts[i]
}

// address draws an account, and sometimes returns an M address of it.
func (g *generator) address() string {
	switch {
	case !g.chance(g.shape.Muxed):
		return g.account()
	case g.chance(g.shape.Oddity):
		return Muxed(g.account(), pick(g, oddIDs))
	default:
		return Muxed(g.account(), g.Uint64N(1e6))
	}
}

func (g *generator) issued() string { return g.assets[g.skewed(len(g.assets))] }

func (g *generator) asset() string {
	if g.chance(0.35) {
		return Native
	}
	return g.issued()
}

func (g *generator) amount() string {
	if g.chance(g.shape.Oddity / 4) {
		return units(pick(g, []int64{0, 1, math.MaxInt64}))
	}
	return units(1 + g.Int64N(1<<g.between(10, 40)))
}

func (g *generator) chance(share float64) bool { return g.Float64() < share }

func (g *generator) between(least, most int) int { return least + g.IntN(max(most-least, 0)+1) }

// skewed draws from [0, n) by Zipf's law: a number's chance falls in proportion to its rank.
func (g *generator) skewed(n int) int {
	return min(int(math.Exp(g.Float64()*math.Log(float64(n+1))))-1, n-1)
}

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }
