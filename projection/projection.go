// Package projection turns applied events into rows, inside the transaction
// that claims them.
//
// Three projections are built in: [Transfers], [ContractCalls] and [Bonds].
// [SQL] makes one from a statement. For one in Go, fill in a [Projection]:
//
//	projection.Projection{
//		Name:  "credits",
//		Order: projection.AnyOrder,
//		Apply: func(ctx context.Context, tx pgx.Tx, batch projection.Batch) error {
//			for event, transfer := range batch.Transfers() { … }
//			return nil
//		},
//	}
//
// Apply may be called again with the same events after a rollback, so it must
// have no effect outside tx. Effects that commit happen exactly once.
package projection

import (
	"context"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"
)

// Order is what a projection needs of the order of its events.
type Order string

// The orders. Under PerKey and Strict, events behind an unresolved one with the
// same key are held, and each call has at most one event a key.
const (
	AnyOrder Order = "any"     // the result is the same in every order
	PerKey   Order = "per-key" // the key is the contract for calls, else the source account
	Strict   Order = "strict"  // the whole stream has one key
)

// Start is where a projection begins when it joins a stream that has history.
type Start string

// The starts.
const (
	FromOldest Start = "oldest" // catch up from the ledger first
	FromNow    Start = "now"
)

// Projection writes the effects of events.
type Projection struct {
	Name  string
	Order Order

	// Apply writes a batch. An error for which [Blame] finds a cause, or a
	// panic, quarantines the events that fail alone. Any other is retried.
	Apply func(ctx context.Context, tx pgx.Tx, batch Batch) error

	// Reset undoes every Apply for the batch's stream; the batch has no events.
	// Only a rebuild needs it.
	Reset func(ctx context.Context, tx pgx.Tx, batch Batch) error

	// Version stands for the code in the stream's definition. Change it when
	// Apply changes, and writers that run the old code are refused.
	Version string

	Start   Start
	Timeout time.Duration

	// Retired removes the projection from the stream and leaves its rows.
	Retired bool

	tables []Table // of a built-in projection
	check  func(ctx context.Context, tx pgx.Tx, batch Batch) error
}

// IsBuiltIn reports whether the projection is one of Tidemark's own.
func (p *Projection) IsBuiltIn() bool { return p.tables != nil }

// IsSQL reports whether the projection was made by [SQL].
func (p *Projection) IsSQL() bool { return p.check != nil }

// Check runs a SQL projection's statements on a batch without events, so that Postgres finds their faults. It does
// nothing for other projections. Roll tx back afterwards.
func (p *Projection) Check(ctx context.Context, tx pgx.Tx, batch Batch) error {
	if p.check == nil {
		return nil
	}
	return p.check(ctx, tx, batch)
}

// Batch is some newly applied events of one stream.
type Batch struct {
	Stream string
	Schema string // where Tidemark's tables are
	Events []*Event
}

// Transfers yields every movement of an asset in the batch, with its event.
func (b Batch) Transfers() iter.Seq2[*Event, Transfer] {
	return func(yield func(*Event, Transfer) bool) {
		for _, e := range b.Events {
			for _, t := range e.Transfers {
				if !yield(e, t) {
					return
				}
			}
		}
	}
}

// Calls yields every contract call in the batch, with its event.
func (b Batch) Calls() iter.Seq2[*Event, *Call] {
	return func(yield func(*Event, *Call) bool) {
		for _, e := range b.Events {
			if e.Call != nil && !yield(e, e.Call) {
				return
			}
		}
	}
}
