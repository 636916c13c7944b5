package quarantine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/ledger"
)

// Add stores new entries and gives them their ids.
func Add(ctx context.Context, b *ledger.Batch, entries []*Entry) error {
	const (
		takeIDs = `
			select now(), array_agg(nextval((select pg_get_serial_sequence('tidemark.event_quarantine', 'id')::regclass)) order by n)
			from generate_series(1, $1) n`
		target = `tidemark.event_quarantine
			(id, stream_name, operation_id, paging_token, type, contract_id, order_key, reason, detail, state, attempts,
			 blocked_by, backfilled, created_at)`
	)
	if len(entries) == 0 {
		return nil
	}
	var now time.Time
	var ids []int64
	if err := b.QueryRow(ctx, takeIDs, len(entries)).Scan(&now, &ids); err != nil {
		return err
	}
	for i, e := range entries {
		e.ID, e.Stream, e.Detail = ids[i], b.Cursor.Stream, storable(e.Detail)
		if e.CreatedAt.IsZero() {
			e.CreatedAt = now
		}
	}
	return ledger.Copy(ctx, b.Tx, target, entries, func(rows *ledger.Rows, e *Entry) {
		rows.Row(14).Bigint(e.ID).Text(e.Stream).Text(e.OperationID).Bigint(e.PagingToken).Text(e.Type).TextOrNull(e.ContractID).
			Text(e.Key).Text(string(e.Reason)).Text(e.Detail).Text(string(e.State)).Int(e.Attempts).BigintOrNull(e.BlockedBy).
			Bool(e.Backfilled).Time(e.CreatedAt)
	})
}

// storable makes a detail short, free of seeds, and valid as Postgres text.
func storable(detail string) string {
	const longest = 500
	detail = strings.ReplaceAll(Scrub(detail), "\x00", "")
	return strings.ToValidUTF8(detail[:min(len(detail), longest)], "")
}

// Resolve ends unresolved entries in a state.
func Resolve(ctx context.Context, b *ledger.Batch, ids []int64, state State) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := b.Exec(ctx, `update tidemark.event_quarantine set state = $2, resolved_at = now() where id = any($1)`, ids, state)
	return err
}

// Evict takes the oldest pending entries past the capacity off the work list,
// except those that hold others, and audits it.
func Evict(ctx context.Context, b *ledger.Batch, scope Scope, capacity int) (evicted int64, err error) {
	const (
		anyHeld = `(select true from tidemark.event_quarantine h
		            where h.stream_name = $1 and resolved_at is null and blocked_by is not null`
		evict = `
			update tidemark.event_quarantine set state = 'evicted' where id = any(array(
				select id from tidemark.event_quarantine q
				where stream_name = $1 and state = 'pending' and (%s) is not true
				order by created_at, id
				limit (select greatest(sum(entries) - $2, 0) from tidemark.quarantine_counts
				       where stream_name = $1 and state = 'pending')))`
	)
	holdsOthers := map[Scope]string{
		NoHolds:     `false`,
		SameKey:     `case when id = ` + headOfKey + ` then ` + anyHeld + ` and h.order_key = q.order_key limit 1) end`,
		WholeStream: `case when id = ` + headOfStream + ` then ` + anyHeld + ` limit 1) end`,
	}[scope]
	if evicted, err = b.Exec(ctx, fmt.Sprintf(evict, holdsOthers), b.Cursor.Stream, capacity); err != nil || evicted == 0 {
		return 0, err
	}
	by := ledger.Intent{Actor: "tidemark", Reason: "the quarantine is over its capacity"}
	return evicted, ledger.Audit(ctx, b.DB, b.Cursor.Stream, "quarantine.evict", by,
		map[string]int64{"evicted": evicted, "capacity": int64(capacity)})
}

// Clear deletes up to limit entries that were resolved longer ago than retention.
func Clear(ctx context.Context, b *ledger.Batch, retention time.Duration, limit int) (int64, error) {
	const remove = `
		delete from tidemark.event_quarantine where id = any(array(
			select id from tidemark.event_quarantine
			where stream_name = $1 and resolved_at < now() - $2::interval order by resolved_at limit $3))`
	return b.Exec(ctx, remove, b.Cursor.Stream, retention, limit)
}

// Get returns those of the entries that exist, in chain order.
func Get(ctx context.Context, db ledger.DB, ids ...int64) ([]Entry, error) {
	return collectEntries(db.Query(ctx, selectEntries+`where id = any($1) order by stream_name, paging_token, id`, ids))
}

// Of returns an operation's unresolved entry, if it has one.
func Of(ctx context.Context, db ledger.DB, stream, operationID string) ([]Entry, error) {
	const query = selectEntries + `where stream_name = $1 and operation_id = $2 and resolved_at is null`
	entries, err := collectEntries(db.Query(ctx, query, stream, operationID))
	if err != nil {
		return nil, err
	}
	return entries, NameBlockers(ctx, db, entries)
}

// Count is how many entries a stream has in one state for one reason.
type Count struct {
	Stream  string `json:"stream"`
	State   State  `json:"state"`
	Reason  Reason `json:"reason"`
	Entries int64  `json:"entries"`
}

// Counts returns every count above zero, without reading the entries.
func Counts(ctx context.Context, db ledger.DB) ([]Count, error) {
	const query = `select stream_name, state, reason, entries from tidemark.quarantine_counts where entries > 0 order by 1, 2, 3`
	return pgx.CollectRows(db.Query(ctx, query), pgx.RowToStructByPos[Count])
}

// Tally returns how many of a stream's entries are held, and how many resolved.
func Tally(ctx context.Context, db ledger.DB, stream string) (held, resolved int64, err error) {
	const query = `
		select coalesce(sum(entries) filter (where state = any($2) and reason = 'HELD'), 0),
		       coalesce(sum(entries) filter (where state <> all($2)), 0)
		from tidemark.quarantine_counts where stream_name = $1`
	err = db.QueryRow(ctx, query, stream, Unresolved).Scan(&held, &resolved)
	return held, resolved, err
}

// Oldest returns when a stream's oldest unresolved event came, or the zero time.
func Oldest(ctx context.Context, db ledger.DB, stream string) (time.Time, error) {
	const query = `
		select coalesce(min(first.at), '0001-01-01 00:00:00Z') from unnest($2::text[]) s (state), lateral (
			select min(created_at) from tidemark.event_quarantine where stream_name = $1 and state = s.state) first (at)`
	var oldest time.Time
	err := db.QueryRow(ctx, query, stream, Unresolved).Scan(&oldest)
	return oldest.UTC(), err
}
