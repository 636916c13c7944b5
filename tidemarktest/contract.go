package tidemarktest

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/simulator"
)

// Invoke calls a function of the contract at a C address. [Address], [I128], [U64], [Bool] and
// [Symbol] make the common arguments, and any other [xdr.ScVal] will do. The call moves no
// assets unless [Op.Moving] says so.
func Invoke(contract, function string, args ...xdr.ScVal) Op {
	return Op{simulator.Invoke(contract, function, args...)}
}

// BalanceChange is a movement of an asset that its asset contract reports during a call.
type BalanceChange struct {
	// Type is "transfer", "mint", "burn" or "clawback".
	Type string
	// From is the G or C address that loses the amount. It is empty for a mint.
	From string
	// To is the G, M or C address that gains the amount. It is empty for a burn or a clawback.
	To string
	// Asset is [Native] or CODE:ISSUER.
	Asset string
	// Amount is a decimal number of whole units. Unlike a payment's, it may exceed 64 bits.
	Amount string
}

// Moving returns the call with balance changes added. A projection sees each as one transfer.
// It panics unless the operation was made by [Invoke].
func (op Op) Moving(changes ...BalanceChange) Op {
	simulated := make([]simulator.BalanceChange, len(changes))
	for i, change := range changes {
		simulated[i] = simulator.BalanceChange(change)
	}
	return Op{op.simulated.Moving(simulated...)}
}

// Address returns a G or C address as an argument for [Invoke].
func Address(address string) xdr.ScVal { return simulator.Address(address) }

// I128 returns a signed 128-bit integer, the type of token amounts, as an argument for [Invoke].
func I128(n int64) xdr.ScVal { return simulator.I128(n) }

// U64 returns an unsigned 64-bit integer as an argument for [Invoke].
func U64(n uint64) xdr.ScVal { return simulator.U64(n) }

// Bool returns a boolean as an argument for [Invoke].
func Bool(b bool) xdr.ScVal { return simulator.Bool(b) }

// Symbol returns a symbol as an argument for [Invoke].
func Symbol(s string) xdr.ScVal { return simulator.Symbol(s) }
