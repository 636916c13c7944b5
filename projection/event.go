package projection

import (
	"math/big"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/ledger"
)

// Event is an event with what Tidemark has decoded from its payload. A pushed event has only the fields of
// [ledger.Event] and FeedPosition.
type Event struct {
	ledger.Event
	FeedPosition int64 // its number among the stream's applied events, from 1

	SourceAccount   string     // the G address of the operation's source
	TransactionHash string     // in hex
	ClosedAt        time.Time  // when the operation's ledger closed
	Memo            Memo       // of the operation's transaction
	Transfers       []Transfer // the assets that it moved, if any
	Call            *Call      // nil unless the operation calls a contract
}

// Ledger returns the sequence of the Stellar ledger that an operation is in.
func (e *Event) Ledger() uint32 { return chain.LedgerOf(e.PagingToken) }

// Contract returns the contract that the event calls or that pushed it, if any.
func (e *Event) Contract() string {
	if e.Call != nil {
		return e.Call.ContractID
	}
	return e.ContractID
}

// Key returns the event's key under [PerKey]: its contract if it has one, and otherwise its source account.
func (e *Event) Key() string {
	if contract := e.Contract(); contract != "" {
		return contract
	}
	return e.SourceAccount
}

// Memo is a transaction's memo.
type Memo struct {
	Type  string // none, text, id, hash or return
	Text  string // text after [ledger.Escape], an id in decimal, or a hash in hex
	Bytes []byte // the exact text or hash; nil for none and id
}

// Transfer is one movement of an asset.
type Transfer struct {
	Leg       int    `json:"leg"`                // tells apart the transfers of one operation
	Kind      string `json:"kind"`               // transfer, mint, burn or clawback
	From      string `json:"from,omitzero"`      // a G or C address; for a mint, the asset's issuer
	To        string `json:"to,omitzero"`        // a G or C address; for a burn, the issuer; empty for a clawback
	ToMuxedID string `json:"toMuxedId,omitzero"` // in decimal; empty unless the receiver is muxed
	Asset     string `json:"asset"`              // what arrived: native, or CODE:ISSUER
	Amount    Amount `json:"amount"`             // how much arrived

	// SentAsset is what the sender spent. It differs from Asset only in a path payment, and is empty
	// if Horizon's record of one does not say.
	SentAsset string `json:"sentAsset,omitzero"`
	// SentAmount is how much of it was spent. It is empty in the same case.
	SentAmount Amount `json:"sentAmount,omitzero"`
}

// Amount is an exact number of units with seven decimals, such as "12.5000000".
// It can be passed to pgx as a numeric.
type Amount string

// Stroops returns the amount in ten-millionths. It can exceed an int64. It is nil for the empty amount.
func (a Amount) Stroops() *big.Int {
	n, _ := new(big.Int).SetString(strings.Replace(string(a), ".", "", 1), 10)
	return n
}

// Call is an operation's call of a contract's function. Calls that one contract makes of another are not seen.
type Call struct {
	ContractID string // the contract's C address
	Function   string // the function's name
	Version    int64  // of the declaration that it matches; zero if the function is undeclared
	Args       []Arg  // in order
}

// Arg returns a declared call's argument by name, or the zero Arg if it has no such argument.
func (c *Call) Arg(name string) Arg {
	for _, a := range c.Args {
		if a.Name == name {
			return a
		}
	}
	return Arg{}
}

// ArgsJSON returns the arguments as an object by name for a declared call, and
// as an array for any other.
func (c *Call) ArgsJSON() jsontext.Value {
	brackets := "[]"
	if c.Version > 0 {
		brackets = "{}"
	}
	out := []byte{brackets[0]}
	for i, a := range c.Args {
		if i > 0 {
			out = append(out, ',')
		}
		if c.Version > 0 {
			out, _ = jsontext.AppendQuote(out, a.Name) // a declaration's names are plain words
			out = append(out, ':')
		}
		out = append(out, a.JSON...)
	}
	return append(out, brackets[1])
}

// Arg is an argument of a call.
type Arg struct {
	Name  string         // empty if the call is undeclared
	Type  string         // as declarations spell it, such as address or i128
	JSON  jsontext.Value // the value as the table contract_calls stores it
	Value xdr.ScVal      // the value as it is on the chain
}

// Text returns the JSON without the quotes of a string: an address, a symbol,
// or an integer of any width in decimal.
func (a Arg) Text() string {
	if text, err := jsontext.AppendUnquote(nil, a.JSON); err == nil {
		return string(text)
	}
	return string(a.JSON)
}
