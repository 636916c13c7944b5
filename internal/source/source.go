// Package source reads a stream's operations from the chain, in order and with proof that none is missing. It knows
// nothing of Postgres or of committing.
//
// A transport, such as package horizon below this one, implements [Source]. All that transports have in common is here:
// a [Reader] chooses among the endpoints and retries, a [Host] keeps HTTP requests within their budgets of rate and
// memory, and [Reader.MakeChunk] filters, classifies and fingerprints the operations.
package source

import (
	"context"
	"time"
)

// Source is one endpoint of one transport. It need not retry for long or look at other endpoints: when it fails, the
// [Reader] goes on with the next. Sources are compared with ==, and streams with the same endpoint share one.
type Source interface {
	// Name is all of the endpoint's address that may be shown.
	Name() string
	// Root asks once what the endpoint has. A network that is not empty must be the endpoint's.
	Root(ctx context.Context, network string) (Root, error)
	// Open verifies that the endpoint is on the stream's chain, and has got as far as the session's bookmark. It sets
	// the session's Root. Evidence against the endpoint is a [*Break].
	Open(ctx context.Context, session *Session) (Conn, error)
	// Locate returns the tokens of a transaction's operations, or of an account's newest. It returns none for what the
	// endpoint does not know or does not index.
	Locate(ctx context.Context, hashOrAccount string, limit int) ([]int64, error)
	// Throttled reports whether a rate limit has lately slowed requests.
	Throttled() bool
}

// Conn is a [Source] that has been verified for one [Session].
type Conn interface {
	// Read gives [Session.Emit] every operation after the session's bookmark, in order and with proof that none is
	// missing, until the session's end or a failure.
	Read(ctx context.Context) error
	// CheckHistory fails if the endpoint lacks what Read would need first. It emits nothing.
	CheckHistory(ctx context.Context) error
	// Fetch reads one operation.
	Fetch(ctx context.Context, token int64) (Chunk, error)
}

// Root is what an endpoint says of itself.
type Root struct {
	Network        string // the passphrase
	Oldest, Latest uint32 // the ledgers that it has
	LatestClosedAt time.Time
}

// Observer hears what a [Reader] meets.
type Observer interface {
	// Tip reports the newest ledger of the source that is being read.
	Tip(source Source, ledger uint32)
	// CaughtUp reports that there is nothing to read until the next ledger.
	CaughtUp()
	// Fault reports an error that will be retried, and whether it has left the reader with no source that works.
	Fault(err error, stuck bool)
}
