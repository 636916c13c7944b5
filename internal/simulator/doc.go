// Package simulator is a Stellar network and a Horizon in memory, for the demo, the tests and the benchmarks.
//
// A [Chain] is the history of the network. It closes random ledgers of a [Shape], or scripted ones:
//
//	chain := simulator.NewChain(simulator.ChainOptions{Seed: 1})
//	chain.Grow(100)
//	chain.Close(simulator.Tx{
//		Source: simulator.Account("alice"),
//		Memo:   simulator.TextMemo("invoice 7"),
//		Ops:    []simulator.Op{simulator.Payment(simulator.Account("bob"), simulator.Native, "12.5")},
//	})
//
// A [Server] is one Horizon host that serves a chain. Its [Options] make it prune history, lag behind, limit the rate,
// use an older JSON format, falsify single records and inject faults. They can change while clients are connected:
//
//	server := simulator.NewServer(chain, simulator.Options{Fault: simulator.RandomFaults(1, 0.2)})
//	horizon := httptest.NewServer(server)
//	server.Set(func(o *simulator.Options) { o.Oldest = 50 })
//
// Several servers can share a chain, and [Balance] puts them behind one address.
//
// [Chain.Operations] is the ground truth, or "the truth" in this package: what a correct reader must end up with. It is
// recorded while the operations are made and never read back from JSON, and this package imports no other part of
// Tidemark, so a mistake in the product cannot repeat itself here.
//
// The ledgers keep no state: balances are not checked, and a merged account may act again. A transaction's result_xdr
// decodes and holds the amounts of its merges; its other XDR fields and its signatures are filler. The builders panic
// on a malformed address or amount, which is a mistake in the script.
package simulator
