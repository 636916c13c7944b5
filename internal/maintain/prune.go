// Package maintain holds the operator's tools that work on a stream's history:
// verify, backfill, rebuild, prune, reset and retire. Each is safe to interrupt
// and, but for the last two, to run beside a live daemon.
package maintain

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/feed"
	"github.com/tidemark/tidemark/ledger"
)

// pruneStep is how many events are deleted under one hold of the stream's lock.
const pruneStep = 5000

// Pruned is the result of a prune.
type Pruned struct {
	Events int64 `json:"events"`
	// WaitsFor says what still needs the next events, if they are old enough.
	WaitsFor string `json:"waitsFor,omitzero"`
}

// Prune deletes the ledger rows of events that were applied longer ago than
// age. It takes them from the start of the feed, so the feed keeps no hole, and
// events that are not applied are never touched.
//
// Each step first registers the webhooks, since one that has never run has been
// given nothing, and a retired one is no longer waited for.
func Prune(ctx context.Context, w *commit.Writer, hooks []feed.Webhook, age time.Duration, by ledger.Intent, dryRun bool) (total Pruned, err error) {
	const (
		// A step ends where its events get too young, or earlier, where something still needs them.
		plan = `
			with step as not materialized (
				select feed_position, paging_token, recorded_at from tidemark.horizon_events
				where stream_name = $1 and feed_position > $2 and feed_position <= $2::bigint + $3
			), ends (position, waits_for) as (
				select coalesce(min(feed_position) filter (where recorded_at >= $4) - 1, max(feed_position), $2), '' from step
				union all
				select position, 'the feed reader ' || name from tidemark.feed_readers where stream_name = $1
				union all
				select feed_position - 1, 'a backfill of the whole gap that they lie in' from tidemark.stream_gaps g, step
				where g.stream_name = $1 and paging_token > after_token and paging_token <= through_token
				union all
				select $2, 'the upgrade of old rows in transfers' from tidemark.horizon_cursors
				where stream_name = $1 and repair_after is not null
				union all
				select $2, 'a rebuild, or a replay that will need one' from tidemark.horizon_cursors
				where stream_name = $1 and (rebuild_due <> '{}' or definition @? '$.projections[*] ? (@.order != "any")' and exists (
					select from tidemark.event_quarantine where stream_name = $1 and resolved_at is null and backfilled)))
			select greatest(position, $2), waits_for from ends order by 1, 2 limit 1`
		remove = `
			with gone as (
				delete from tidemark.horizon_events where stream_name = $1 and feed_position > $2 and feed_position <= $3
				returning operation_id, paging_token, feed_position, fingerprint, feed_digest
			), keys as (
				insert into tidemark.pruned_events select $1, operation_id, fingerprint from gone where $4
			)
			update tidemark.horizon_cursors
			set pruned_position = $3,
			    pruned_fingerprint = (select coalesce(int8send(feed_digest), fingerprint) from gone where feed_position = $3),
			    pruned_token = greatest(pruned_token, (select max(paging_token) from gone where not $4))
			where stream_name = $1`
	)
	var cutoff time.Time
	if err := w.DB.QueryRow(ctx, `select now() - $1::interval`, age).Scan(&cutoff); err != nil {
		return total, err
	}
	for from, through := int64(0), int64(0); ; {
		reached := through // a dry run goes on from here, as the cursor does not move
		err := w.DoUnchecked(ctx, func(ctx context.Context, t *commit.Transaction) error {
			stream := t.Cursor.Stream
			for _, hook := range hooks {
				if err := hook.Register(ctx, t.DB, stream); err != nil {
					return err
				}
			}
			from = max(t.Cursor.PrunedPosition, reached)
			if err := t.QueryRow(ctx, plan, stream, from, pruneStep, cutoff).Scan(&through, &total.WaitsFor); err != nil {
				return err
			}
			if dryRun {
				return commit.ErrRollBack
			}
			if through == from {
				return nil
			}
			if _, err := t.Exec(ctx, remove, stream, from, through, t.Cursor.Kind != ledger.HorizonStream); err != nil {
				return err
			}
			return ledger.Audit(ctx, t.DB, stream, "prune", by, map[string]int64{"events": through - from, "throughPosition": through})
		})
		if err != nil {
			return total, err
		}
		if total.Events += through - from; through-from < pruneStep {
			return total, nil
		}
	}
}
