package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/postgres"
)

// Gap is a row of stream_gaps, and converts to ledger.Gap.
type Gap struct {
	After, Through int64
	Reason         string
	AcceptedAt     time.Time
}

// Skip moves the cursor to a bookmark that it has not read up to, and records and returns the gap. The anchor goes,
// since it no longer borders on what comes next. It returns nil if another writer has read that far meanwhile.
func (s *LockedStream) Skip(ctx context.Context, to chain.Bookmark, reason string) (*Gap, error) {
	read := s.Cursor.ReadThrough()
	if to.Token < read || to.Token == s.Cursor.Token {
		return nil, nil
	}
	gap := &Gap{After: read, Through: to.Token, Reason: reason, AcceptedAt: time.Now()}
	s.Cursor.Bookmark = to
	const record = `
		insert into tidemark.stream_gaps (stream_name, after_token, through_token, reason)
		select $1, $2, $3, $4 where $2::bigint < $3::bigint` // the range is empty when only the anchor is lost
	_, err := s.Exec(ctx, record, s.Cursor.Stream, gap.After, gap.Through, gap.Reason)
	return gap, err
}

// FillGaps records that the tokens above after, up to and including through, have been
// read after all. Gaps shrink, split or close, and a range that borders on the
// stream's start extends its history.
func (s *LockedStream) FillGaps(ctx context.Context, after, through int64) error {
	// A token whose low 32 bits are zero names no operation, so a remainder
	// that holds only such a token is closed too.
	const shrink = `
		with old as (
			delete from tidemark.stream_gaps where stream_name = $1 and after_token < $3 and through_token > $2
			returning *)
		insert into tidemark.stream_gaps
		select stream_name, low, high, reason, accepted_at
		from old, lateral (values (after_token, $2::bigint), ($3::bigint, through_token)) remainder (low, high)
		where low < high - (high & 4294967295 = 0)::int`
	if through+1 >= s.Cursor.Start {
		s.Cursor.Start = min(s.Cursor.Start, after)
	}
	_, err := s.Exec(ctx, shrink, s.Cursor.Stream, after, through)
	return err
}

// Backfillable reports whether an operation of a range that the event ledger lacks was surely never applied. That is so
// if none of the range is pruned, or if the pruned part lies in an open gap, where pruning deletes nothing.
func Backfillable(ctx context.Context, db postgres.DB, cursor Cursor, after, through int64) (bool, error) {
	if after >= cursor.PrunedToken {
		return true, nil
	}
	gaps, err := Gaps(ctx, db, cursor.Stream)
	lastPruned := min(through, cursor.PrunedToken)
	return slices.ContainsFunc(gaps, func(g Gap) bool { return g.After <= after && lastPruned <= g.Through }), err
}

// Gaps lists a stream's open gaps in chain order.
func Gaps(ctx context.Context, db postgres.DB, stream string) ([]Gap, error) {
	const query = `
		select after_token, through_token, reason, accepted_at from tidemark.stream_gaps
		where stream_name = $1 order by 1`
	return pgx.CollectRows(db.Query(ctx, query, stream), pgx.RowToStructByPos[Gap])
}
