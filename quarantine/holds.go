package quarantine

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/ledger"
)

// Scope says which unresolved entries hold an event back.
type Scope int

// The scopes, from the narrowest.
const (
	NoHolds     Scope = iota
	SameKey           // the earlier ones with the event's key
	WholeStream       // all the earlier ones
)

// Heads returns the first unresolved entry for each of the keys that has one,
// leaving out the entries in except. Under [WholeStream] there is one at most.
func Heads(ctx context.Context, b *ledger.Batch, scope Scope, keys []string, except []int64) ([]Entry, error) {
	const (
		open  = selectEntries + `where stream_name = $1 and resolved_at is null and id <> all(coalesce($2::bigint[], '{}')) `
		first = ` order by paging_token limit 1`
	)
	if scope == WholeStream {
		return collectEntries(b.Query(ctx, open+first, b.Cursor.Stream, except))
	}
	const byKey = `select head.* from unnest($3::text[]) k (key), lateral (` + open + `and order_key = k.key` + first + `) head`
	return collectEntries(b.Query(ctx, byKey, b.Cursor.Stream, except, keys))
}

// Block records which entry holds each of the entries in ids.
func Block(ctx context.Context, b *ledger.Batch, ids, blockers []int64) error {
	const update = `
		update tidemark.event_quarantine q set blocked_by = d.blocker
		from unnest($1::bigint[], $2::bigint[]) d (id, blocker) where q.id = d.id and q.id = any($1)`
	if len(ids) == 0 {
		return nil
	}
	_, err := b.Exec(ctx, update, ids, blockers)
	return err
}

// Reinstate puts evicted entries back on the work list, as they now hold others.
func Reinstate(ctx context.Context, b *ledger.Batch, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := b.Exec(ctx, `update tidemark.event_quarantine set state = 'pending' where id = any($1) and state = 'evicted'`, ids)
	return err
}

// Hold is an entry that holds others.
type Hold struct {
	BlockedBy   int64  `json:"blockedBy,string"`
	OperationID string `json:"operationId"`
	Reason      Reason `json:"reason"`
	Key         string `json:"key"`
	Held        int64  `json:"held"`
}

// Holds lists the entries that hold the most others.
func Holds(ctx context.Context, db ledger.DB, stream string, limit int) ([]Hold, error) {
	const query = `
		select q.id, q.operation_id, q.reason, q.order_key, h.held
		from (select blocked_by, count(*) from tidemark.event_quarantine
		      where stream_name = $1 and resolved_at is null and blocked_by is not null
		      group by 1 order by 2 desc, 1 limit $2) h (id, held)
		join tidemark.event_quarantine q using (id) order by h.held desc, q.id`
	return pgx.CollectRows(db.Query(ctx, query, stream, limit), pgx.RowToStructByPos[Hold])
}

// Loose returns held entries whose blocker is no longer a reason to wait, in
// chain order: it is resolved, cleared, or itself only held. With [NoHolds],
// every held entry is loose.
func Loose(ctx context.Context, db ledger.DB, stream string, scope Scope, afterToken int64, limit int) ([]Entry, error) {
	const query = selectEntries + `
		where stream_name = $1 and resolved_at is null and paging_token > $3 and reason || '' = 'HELD' and (
			select true from tidemark.event_quarantine b
			where b.id = q.blocked_by and b.resolved_at is null and b.reason <> 'HELD'
			  and ($2 = 2 or $2 = 1 and b.order_key = q.order_key)) is null
		order by paging_token limit $4`
	return collectEntries(db.Query(ctx, query, stream, int(scope), afterToken, limit))
}
