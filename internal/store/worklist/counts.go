package worklist

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/quarantine"
)

// Count is how many entries a stream has in one state for one reason.
type Count struct {
	Stream  string            `json:"stream"`
	State   quarantine.State  `json:"state"`
	Reason  quarantine.Reason `json:"reason"`
	Entries int64             `json:"entries"`
}

// Counts returns every count above zero, without reading the entries.
func Counts(ctx context.Context, db postgres.DB) ([]Count, error) {
	const query = `
		select stream_name, state, reason, entries from tidemark.quarantine_counts where entries > 0 order by 1, 2, 3`
	return pgx.CollectRows(db.Query(ctx, query), pgx.RowToStructByPos[Count])
}

// Tally returns how many of a stream's entries are held, and how many resolved.
func Tally(ctx context.Context, db postgres.DB, stream string) (held, resolved int64, err error) {
	const query = `
		select coalesce(sum(entries) filter (where state = any($2) and reason = 'HELD'), 0),
		       coalesce(sum(entries) filter (where state <> all($2)), 0)
		from tidemark.quarantine_counts where stream_name = $1`
	err = db.QueryRow(ctx, query, stream, quarantine.Unresolved).Scan(&held, &resolved)
	return held, resolved, err
}

// Oldest returns when a stream's oldest unresolved event came, or the zero time.
func Oldest(ctx context.Context, db postgres.DB, stream string) (time.Time, error) {
	const query = `
		select coalesce(min(first.at), '0001-01-01 00:00:00Z') from unnest($2::text[]) s (state), lateral (
			select min(created_at) from tidemark.event_quarantine
			where stream_name = $1 and state = s.state) first (at)`
	var oldest time.Time
	err := db.QueryRow(ctx, query, stream, quarantine.Unresolved).Scan(&oldest)
	return oldest.UTC(), err
}
