package worklist

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/quarantine"
)

// conditionsOf returns the SQL for all but the stream and the states, and its arguments.
func conditionsOf(f quarantine.Filter) (string, pgx.NamedArgs) {
	var sql strings.Builder
	for _, c := range []struct {
		applies bool
		sql     string
	}{
		{f.Reason != "", ` and reason = @reason`},
		{f.ContractID != "", ` and contract_id = @contract`},
		{f.Type != "", ` and type = @type`},
		{f.OlderThan > 0, ` and created_at < now() - @older::interval`},
		{f.NewerThan > 0, ` and created_at > now() - @newer::interval`},
	} {
		if c.applies {
			sql.WriteString(c.sql)
		}
	}
	return sql.String(), pgx.NamedArgs{
		"stream": f.Stream, "states": f.States, "reason": f.Reason, "contract": f.ContractID, "type": f.Type,
		"older": f.OlderThan, "newer": f.NewerThan,
	}
}

// List returns the entries after the one with that id, oldest first. Without states
// it shows the work list: the pending and the exhausted.
func List(
	ctx context.Context, db postgres.DB, f quarantine.Filter, after int64, limit int,
) (quarantine.Listing, error) {
	if len(f.States) == 0 {
		f.States = []quarantine.State{quarantine.Pending, quarantine.Exhausted}
	}
	listing := quarantine.Listing{Counts: map[quarantine.State]int64{}}
	for _, state := range States {
		listing.Counts[state] = 0
	}
	counts, err := Counts(ctx, db)
	if err != nil {
		return listing, err
	}

	// Each stream and state that has entries is read from an index in order of
	// age, so a page costs the same however many entries there are.
	// The page's start is spelt out, since with (created_at, id) > (…) the index could not also apply an age's bound.
	const (
		reached = `coalesce((select created_at from tidemark.event_quarantine where id = @after), '-infinity')`
		later   = `created_at >= ` + reached + ` and (created_at > ` + reached + ` or id > @after)`
	)
	conditions, args := conditionsOf(f)
	var parts []string
	seen := map[Count]bool{}
	for _, c := range counts {
		if f.Stream != "" && c.Stream != f.Stream || f.Reason != "" && c.Reason != f.Reason {
			continue
		}
		listing.Counts[c.State] += c.Entries
		if part := (Count{Stream: c.Stream, State: c.State}); slices.Contains(f.States, c.State) && !seen[part] {
			seen[part] = true
			n := len(parts)
			args[fmt.Sprint("stream", n)], args[fmt.Sprint("state", n)] = c.Stream, c.State
			where := fmt.Sprintf(`where stream_name = @stream%d and state = @state%[1]d and `, n) + later + conditions
			if !c.State.Resolved() {
				where += ` and resolved_at is null`
			}
			parts = append(parts, "("+selectEntries+where+" order by created_at, id limit @limit)")
		}
	}
	if parts == nil {
		return listing, nil
	}
	args["after"], args["limit"] = after, limit+1
	query := `select * from (` + strings.Join(parts, " union all ") + `) parts order by created_at, id limit @limit`
	if listing.Entries, err = collectEntries(db.Query(ctx, query, args)); err != nil {
		return listing, err
	}
	if len(listing.Entries) > limit {
		listing.Entries = listing.Entries[:limit]
		listing.Next = listing.Entries[limit-1].ID
	}
	return listing, NameBlockers(ctx, db, listing.Entries)
}

// Walk goes through one stream's unresolved entries in chain order. It sees
// only those that existed when it began, so a failed replay is not met again.
type Walk struct {
	Filter quarantine.Filter

	newest int64
	last   quarantine.Entry
}

// Next returns up to limit more entries, and none at the end.
func (w *Walk) Next(ctx context.Context, db postgres.DB, limit int) ([]quarantine.Entry, error) {
	if w.newest == 0 {
		const query = `select coalesce(max(id), -1) from tidemark.event_quarantine`
		if err := db.QueryRow(ctx, query).Scan(&w.newest); err != nil {
			return nil, err
		}
	}
	conditions, args := conditionsOf(w.Filter)
	if len(w.Filter.States) > 0 {
		conditions += ` and state = any(@states)`
	}
	args["newest"], args["token"], args["id"], args["limit"] = w.newest, w.last.PagingToken, w.last.ID, limit
	// The "+ 0" keeps the planner from using the primary key, which is not in chain order.
	entries, err := collectEntries(db.Query(ctx, selectEntries+`
		where stream_name = @stream and resolved_at is null and (paging_token, id) > (@token, @id)
		  and id + 0 <= @newest`+conditions+`
		order by paging_token, id limit @limit`, args))
	if len(entries) > 0 {
		w.last = entries[len(entries)-1]
	}
	return entries, err
}
