package tidemarktest

import "github.com/tidemark/tidemark/internal/simulator"

// Tx is a transaction for [Kit.Apply] or [Kit.Close].
type Tx struct {
	// Source is the G or M address that sends the transaction, and is the source of each
	// operation that has none of its own. The default is Account("source").
	Source string
	// Memo is the transaction's memo. The default is none.
	Memo Memo
	// Failed makes the transaction fail on the network, so that no projection sees its operations.
	Failed bool
	// FeeBump wraps the transaction in a fee bump, which Account("sponsor") pays.
	FeeBump bool
	// Ops are the transaction's operations, in order.
	Ops []Op
}

// simulated returns the transaction in the simulator's form.
func (tx Tx) simulated() simulator.Tx {
	ops := make([]simulator.Op, len(tx.Ops))
	for i, op := range tx.Ops {
		ops[i] = op.simulated
	}
	return simulator.Tx{
		Source:  tx.Source,
		Memo:    simulator.Memo(tx.Memo),
		Failed:  tx.Failed,
		FeeBump: tx.FeeBump,
		Ops:     ops,
	}
}

// Memo is a transaction's memo. The zero value is no memo.
type Memo struct {
	// Type is "text", "id", "hash" or "return".
	Type string
	// Value is a text's exact bytes, an id in decimal, or a hash in hex.
	Value string
}

// TextMemo returns a text memo. As on the real network, it may hold NUL and bytes that are not UTF-8.
func TextMemo(text string) Memo { return Memo(simulator.TextMemo(text)) }

// IDMemo returns a memo that holds a number.
func IDMemo(id uint64) Memo { return Memo(simulator.IDMemo(id)) }

// HashMemo returns a memo that holds a hash.
func HashMemo(hash [32]byte) Memo { return Memo(simulator.HashMemo(hash)) }
