package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Gap is a part of the chain that a stream skipped on an operator's word: the
// tokens above After, up to and with Through.
type Gap struct {
	After      int64     `json:"after,string"`
	Through    int64     `json:"through,string"`
	Reason     string    `json:"reason"`
	AcceptedAt time.Time `json:"acceptedAt"`
}

// Skip moves the cursor to a position that it has not read up to, and records
// the gap. The anchor goes, since it no longer borders on what comes next.
func (b *Batch) Skip(ctx context.Context, to Position, by Intent) error {
	read := max(b.Cursor.Token, int64(b.Cursor.Ledger+1)<<32)
	if to.Token < read || to.Token == b.Cursor.Token { // another writer has read it meanwhile
		return nil
	}
	gap := Gap{After: read, Through: to.Token, Reason: Escape([]byte(by.Reason)), AcceptedAt: time.Now()}
	b.Cursor.Position = to
	const record = `
		insert into tidemark.stream_gaps (stream_name, after_token, through_token, reason)
		select $1, $2, $3, $4 where $2::bigint < $3::bigint` // only the anchor may be missing
	if _, err := b.Exec(ctx, record, b.Cursor.Stream, gap.After, gap.Through, gap.Reason); err != nil {
		return err
	}
	return Audit(ctx, b.DB, b.Cursor.Stream, "gap.accept", by, gap)
}

// Fill records that the tokens above after, up to and with through, have been
// read after all. Gaps shrink, split or close, and a range that borders on the
// stream's start extends its history.
func (b *Batch) Fill(ctx context.Context, after, through int64) error {
	// A token whose low 32 bits are zero names no operation, so a remainder
	// that holds only such a token is closed too.
	const shrink = `
		with old as (
			delete from tidemark.stream_gaps where stream_name = $1 and after_token < $3 and through_token > $2 returning *)
		insert into tidemark.stream_gaps
		select stream_name, low, high, reason, accepted_at
		from old, lateral (values (after_token, $2::bigint), ($3::bigint, through_token)) remainder (low, high)
		where low < high - (high & 4294967295 = 0)::int`
	if through+1 >= b.Cursor.Start {
		b.Cursor.Start = min(b.Cursor.Start, after)
	}
	_, err := b.Exec(ctx, shrink, b.Cursor.Stream, after, through)
	return err
}

// Backfillable reports whether an operation in a range that is not in the ledger
// was surely never applied: the range is not pruned, or as far as it is, it lies
// in an open gap, where pruning takes nothing.
func Backfillable(ctx context.Context, db DB, cursor Cursor, after, through int64) (bool, error) {
	if after >= cursor.PrunedToken {
		return true, nil
	}
	gaps, err := Gaps(ctx, db, cursor.Stream)
	return slices.ContainsFunc(gaps, func(g Gap) bool { return g.After <= after && min(through, cursor.PrunedToken) <= g.Through }), err
}

// Gaps lists a stream's open gaps in chain order.
func Gaps(ctx context.Context, db DB, stream string) ([]Gap, error) {
	const query = `select after_token, through_token, reason, accepted_at from tidemark.stream_gaps where stream_name = $1 order by 1`
	return pgx.CollectRows(db.Query(ctx, query, stream), pgx.RowToStructByPos[Gap])
}
