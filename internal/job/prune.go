package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/store/audit"
	"github.com/tidemark/tidemark/internal/streams"
	"github.com/tidemark/tidemark/ledger"
)

// pruneStep is how many events are deleted under one hold of the stream's lock.
const pruneStep = 5000

// Pruned is the result of a prune.
type Pruned struct {
	Events int64
	// WaitsFor says what still needs the next events, if they are old enough.
	WaitsFor string
}

// Prune deletes from the event ledger the events that were applied longer ago than age. It takes them from the start
// of the feed, so the feed has no hole. Events that are not applied are never touched.
//
// Each step first registers the configured webhooks. That makes it wait for one that has never run, and stop waiting
// for one that is retired.
func Prune(
	ctx context.Context, s *streams.Stream, age time.Duration, by ledger.Intent, dryRun bool,
) (total Pruned, err error) {
	w := s.Writer()
	var cutoff time.Time
	if err := w.DB.QueryRow(ctx, `select now() - $1::interval`, age).Scan(&cutoff); err != nil {
		return total, err
	}
	for from, through := int64(0), int64(0); ; {
		reached := through // a dry run goes on from here, as the cursor does not move
		err := w.DoWithAnyDefinition(ctx, func(ctx context.Context, t *commit.Transaction) (err error) {
			stream := t.Cursor.Stream
			for _, hook := range s.Webhooks {
				if err := hook.Register(ctx, t.DB, stream); err != nil {
					return err
				}
			}
			from = max(t.Cursor.PrunedPosition, reached)
			if through, total.WaitsFor, err = t.PlanPrune(ctx, from, pruneStep, cutoff); err != nil {
				return err
			}
			if dryRun {
				return commit.ErrRollBack
			}
			if through == from {
				return nil
			}
			if err := t.Prune(ctx, from, through); err != nil {
				return err
			}
			detail := map[string]int64{"events": through - from, "throughPosition": through}
			return audit.Record(ctx, t.DB, stream, "prune", by, detail)
		})
		if err != nil {
			return total, err
		}
		total.Events += through - from
		if through-from < pruneStep {
			return total, nil
		}
	}
}
