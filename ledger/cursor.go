package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// StreamKind says where a stream's events come from.
type StreamKind string

// The kinds of stream.
const (
	HorizonStream StreamKind = "horizon" // operations, in chain order
	PushedStream  StreamKind = "pushed"  // pushed events, in any order
	ClaimedStream StreamKind = "claimed" // a program's own calls of [Claim], in order
)

// Anchor is the last operation that a stream saw. A Horizon on the same chain
// serves the same one under its token.
type Anchor struct {
	Token           int64
	TransactionHash string
	ClosedAt        time.Time
}

// Equal reports whether two anchors are the same operation of the same chain.
func (a Anchor) Equal(b Anchor) bool {
	known := a.TransactionHash != "" && b.TransactionHash != ""
	return a.Token == b.Token && (!known || a.TransactionHash == b.TransactionHash && a.ClosedAt.Equal(b.ClosedAt))
}

// Position is how far along the chain a stream has read.
type Position struct {
	Token          int64 // every operation up to here has its outcome
	Anchor         Anchor
	Ledger         uint32    // the last ledger that was read whole
	LedgerClosedAt time.Time // zero if the stream began after that ledger
	LedgerHash     string    // empty if it is not known
}

// After returns the position that has read up to a token and knows no more.
func After(token int64) Position {
	return Position{Token: token, Ledger: uint32(max((token+1)>>32, 1) - 1)}
}

// Advance moves the position to another, in whatever respects that is further on.
func (p *Position) Advance(to Position) {
	p.Token = max(p.Token, to.Token)
	if to.Anchor.Token > p.Anchor.Token && to.Token == p.Token {
		p.Anchor = to.Anchor
	}
	if to.Ledger > p.Ledger {
		p.Ledger, p.LedgerClosedAt, p.LedgerHash = to.Ledger, to.LedgerClosedAt, to.LedgerHash
	}
}

// Cursor is a stream's row in horizon_cursors.
type Cursor struct {
	Position

	Stream            string
	Kind              StreamKind
	Start             int64  // the token after which the stream's history begins
	StartsAtOldest    bool   // Start is Horizon's oldest ledger, and follows it until something has been read
	Network           string // the passphrase; empty until a Horizon stream has a position
	DefinitionVersion int64
	FeedPosition      int64
	FeedDigest        int64 // a hash of every event in the feed, in order
	IssuersAfter      int64 // up to this token, filters did not count an asset's issuer as a party
	RepairDue         bool  // some of its rows in transfers lack the values that a migration added
	PrunedToken       int64 // nothing at or behind it can be applied again
	PrunedPosition    int64
	AfterReset        bool // the stream began anew on a network that was reset
	Retired           bool
	UpdatedAt         time.Time
}

const (
	cursorColumns = `
		stream_name, kind, paging_token, anchor_token, anchor_hash, anchor_closed_at, ledger, ledger_closed_at,
		ledger_hash, start_token, starts_at_oldest, network, definition_version, feed_position, feed_digest,
		issuers_after, repair_after is not null, pruned_token, pruned_position,
		after_reset, retired_at is not null, updated_at`
	selectCursors = `select ` + cursorColumns + ` from tidemark.horizon_cursors `
)

// scan reads cursorColumns, and any columns after those into more.
func (c *Cursor) scan(row pgx.Row, more ...any) error {
	err := row.Scan(append([]any{&c.Stream, &c.Kind, &c.Token, &c.Anchor.Token, &c.Anchor.TransactionHash,
		(*zeronull.Timestamptz)(&c.Anchor.ClosedAt), &c.Ledger, (*zeronull.Timestamptz)(&c.LedgerClosedAt),
		&c.LedgerHash, &c.Start, &c.StartsAtOldest, &c.Network, &c.DefinitionVersion, &c.FeedPosition, &c.FeedDigest,
		&c.IssuersAfter, &c.RepairDue, &c.PrunedToken, &c.PrunedPosition,
		&c.AfterReset, &c.Retired, &c.UpdatedAt}, more...)...)
	if errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("stream %q: %w", c.Stream, ErrNoStream)
	}
	return err
}

// ReadCursor returns a stream's cursor, or [ErrNoStream], without locking it.
func ReadCursor(ctx context.Context, db DB, stream string) (Cursor, error) {
	c := Cursor{Stream: stream}
	err := c.scan(db.QueryRow(ctx, selectCursors+`where stream_name = $1`, stream))
	return c, err
}

// ReadCursors returns every stream's cursor, in order of name.
func ReadCursors(ctx context.Context, db DB) ([]Cursor, error) {
	return pgx.CollectRows(db.Query(ctx, selectCursors+`order by stream_name`), func(row pgx.CollectableRow) (c Cursor, err error) {
		err = c.scan(row)
		return c, err
	})
}

// CreateStream adds a stream's cursor row unless it exists.
func CreateStream(ctx context.Context, db DB, stream string, kind StreamKind) error {
	_, err := db.Exec(ctx, `insert into tidemark.horizon_cursors (stream_name, kind) values ($1, $2) on conflict do nothing`, stream, kind)
	return err
}
