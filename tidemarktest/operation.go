package tidemarktest

import "github.com/tidemark/tidemark/internal/simulator"

// Op is an operation for a [Tx]. Make one with a function such as [Payment]; the zero value is
// not usable. Its methods return a changed copy, so one Op can be used many times.
type Op struct{ simulated simulator.Op }

// Payment pays an amount of an asset to a G or M address.
func Payment(to, asset, amount string) Op { return Op{simulator.Payment(to, asset, amount)} }

// PathPayment spends sentAmount of sentAsset, and delivers amount of asset to a G or M address.
// Its type is path_payment_strict_send.
func PathPayment(to, asset, amount, sentAsset, sentAmount string) Op {
	return Op{simulator.PathPaymentStrictSend(to, asset, amount, sentAsset, sentAmount)}
}

// CreateAccount creates the account at a G address, and funds it with lumens from the source.
func CreateAccount(account, startingBalance string) Op {
	return Op{simulator.CreateAccount(account, startingBalance)}
}

// Merge closes the source account, and moves its balance of lumens to a G or M address.
func Merge(into, balance string) Op { return Op{simulator.Merge(into, balance)} }

// Clawback takes an amount of an issued asset back from a G or M address. Its source is the
// asset's issuer.
func Clawback(from, asset, amount string) Op { return Op{simulator.Clawback(from, asset, amount)} }

// From returns the operation with a source of its own, a G or M address, in place of the
// transaction's.
func (op Op) From(source string) Op { return Op{op.simulated.From(source)} }

// With returns the operation with one field of its Horizon record set to raw JSON, such as `2`
// or `"n/a"`. An empty value removes the field. Use it to test a record that is malformed, or
// that comes from a newer Horizon. It panics if the value is not JSON.
func (op Op) With(name, value string) Op { return Op{op.simulated.With(name, value)} }
