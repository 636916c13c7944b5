package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/postgres"
)

// ErrNoStream reports a stream that has no cursor row.
var ErrNoStream = errors.New("no such stream in the database")

// Cursor is a stream's row in horizon_cursors.
type Cursor struct {
	chain.Bookmark

	Stream            string
	Kind              string // a ledger.StreamKind
	Start             int64  // the token after which the stream's history begins
	StartsAtOldest    bool   // Start is Horizon's oldest ledger, and follows it until something has been read
	Network           string // the passphrase; empty until a Horizon stream has a bookmark
	DefinitionVersion int64  // see [LockedStream.SetDefinition]
	FeedPosition      int64  // that of the last applied event
	FeedDigest        int64  // a hash of every event in the feed, in order
	IssuersAfter      int64  // up to this token, filters did not count an asset's issuer as a party
	RepairDue         bool   // some of its rows in transfers lack the values that a migration added
	PrunedToken       int64  // nothing at or behind it can be applied again
	PrunedPosition    int64  // the feed position up to which events were deleted
	AfterReset        bool   // the stream began anew on a network that was reset
	Retired           bool
	UpdatedAt         time.Time
}

// ReadsChain reports whether the stream's events are operations of the chain.
func (c *Cursor) ReadsChain() bool { return c.Kind == "horizon" }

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
func ReadCursor(ctx context.Context, db postgres.DB, stream string) (Cursor, error) {
	c := Cursor{Stream: stream}
	err := c.scan(db.QueryRow(ctx, selectCursors+`where stream_name = $1`, stream))
	return c, err
}

// ReadCursors returns every stream's cursor, in order of name.
func ReadCursors(ctx context.Context, db postgres.DB) ([]Cursor, error) {
	rows := db.Query(ctx, selectCursors+`order by stream_name`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Cursor, err error) {
		err = c.scan(row)
		return c, err
	})
}

// CreateStream adds a stream's cursor row unless it exists.
func CreateStream(ctx context.Context, db postgres.DB, stream string, kind string) error {
	const insert = `insert into tidemark.horizon_cursors (stream_name, kind) values ($1, $2) on conflict do nothing`
	_, err := db.Exec(ctx, insert, stream, kind)
	return err
}
