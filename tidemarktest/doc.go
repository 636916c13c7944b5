// Package tidemarktest tests a projection in a few lines. It closes ledgers on a
// simulated Stellar network, and runs the real listener over them on a real Postgres.
//
//	func TestCredits(t *testing.T) {
//		pool := tidemarktest.Database(t)
//		// Create your own tables here.
//
//		wallet := tidemarktest.Account("wallet")
//		kit := tidemarktest.New(t, pool, listener.Stream{Projections: []projection.Projection{credits}})
//		kit.Apply(tidemarktest.Tx{
//			Memo: tidemarktest.TextMemo("customer 7"),
//			Ops:  []tidemarktest.Op{tidemarktest.Payment(wallet, tidemarktest.Native, "12.5")},
//		})
//		// Now query your own tables.
//	}
//
// [Database] gives the test an empty database; a pool of your own will do as well. [New]
// prepares a stream with your projections. [Kit.Apply] closes a ledger and returns once the
// stream has committed it. Use [Kit.Close] instead when you expect an operation to be quarantined.
//
// # Writing transactions
//
// A [Tx] holds operations, which [Payment], [Invoke] and the other functions that return an
// [Op] make. Their arguments are strings:
//
//   - An address is a G address from [Account], an M address from [Muxed], or a C address from
//     [Contract]. Real addresses work too.
//   - An asset is [Native], or CODE:ISSUER as from [Asset].
//   - An amount is a decimal number of whole units with up to seven decimals, such as "12.5".
//
// The simulated network keeps no state. Accounts need not be created or funded, and no
// contract runs. A malformed address or amount is a mistake in the test, and may panic.
package tidemarktest
