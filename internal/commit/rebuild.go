package commit

import (
	"context"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/audit"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// Rebuilt is the result of a rebuild.
type Rebuilt struct {
	Events int64 // given to the projection so far
	Total  int64 // to be given in all
	// Undeclared counts applied calls that match none of today's declarations.
	// They stay plain calls.
	Undeclared int64
}

// Rebuild resets a projection and fills it from the event ledger, in one audited
// transaction. The stream waits meanwhile. Progress may be nil.
func (w *Writer) Rebuild(
	ctx context.Context, name string, by ledger.Intent, progress func(Rebuilt),
) (done Rebuilt, err error) {
	i := slices.IndexFunc(w.Rules.Projections, func(p projection.Projection) bool { return p.Name == name })
	if i < 0 {
		return done, fault.Usage("stream %q has no projection %q in this configuration", w.Rules.Stream, name)
	}
	err = w.Do(ctx, func(ctx context.Context, t *Transaction) error {
		if done, err = t.rebuild(ctx, &w.Rules.Projections[i], true, progress); err != nil {
			return err
		}
		return audit.Record(ctx, t.DB, t.Cursor.Stream, "rebuild", by, struct {
			Projection string `json:"projection"`
			Events     int64  `json:"events"`
		}{name, done.Events})
	})
	return done, err
}

// RebuildDue rebuilds the ordered projections that have missed backfilled
// events, and returns their names.
func (w *Writer) RebuildDue(ctx context.Context, by ledger.Intent) (rebuilt []string, err error) {
	due, err := store.RebuildsDue(ctx, w.DB.DB, w.Rules.Stream)
	if err != nil {
		return nil, err
	}
	for _, name := range w.Rules.ordered() {
		if slices.Contains(due, name) {
			if _, err := w.Rebuild(ctx, name, by, nil); err != nil {
				return rebuilt, err
			}
			rebuilt = append(rebuilt, name)
		}
	}
	return rebuilt, nil
}

// rebuild gives a projection every applied event in the event ledger, in chain
// order, after its Reset if reset is true. Readers see the old rows until the
// transaction commits. Progress may be nil.
func (t *Transaction) rebuild(
	ctx context.Context, p *projection.Projection, reset bool, progress func(Rebuilt),
) (Rebuilt, error) {
	done := Rebuilt{Total: t.Cursor.FeedPosition}
	if err := checkRebuildable(p, t.Cursor, reset); err != nil {
		return done, err
	}
	var joined int64
	if p.Start == projection.FromNow { // it gets only the events since it joined the stream
		stored, err := ReadDefinition(ctx, t.DB, t.Cursor.Stream)
		if err != nil {
			return done, err
		}
		joined = stored.Joined[p.Name]
		done.Total -= joined
	}
	if reset {
		t.watchdog.Stop() // deleting takes as long as the table is large
		if err := runReset(ctx, p, t.Tx, t.Cursor.Stream); err != nil {
			return done, retry.Permanent(fmt.Errorf("reset of projection %s: %w", p.Name, err))
		}
	}

	// The stream is locked, so its events do not change, and another connection
	// can read ahead while this one writes.
	group, groupCtx := errgroup.WithContext(ctx)
	pages := make(chan []Scanned, 1)
	group.Go(func() error {
		defer close(pages)
		everything := store.Page{AfterToken: -1, Through: math.MaxInt64}
		return t.writer.Rules.Scan(groupCtx, t.writer.DB.DB, everything, func(items []Scanned) error {
			select {
			case pages <- items:
				return nil
			case <-groupCtx.Done():
				return groupCtx.Err()
			}
		})
	})
	group.Go(func() error {
		for items := range pages {
			items = slices.DeleteFunc(items, func(item Scanned) bool { return item.FeedPosition <= joined })
			if err := t.reproject(ctx, p, items, &done); err != nil {
				return err
			}
			if progress != nil {
				progress(done)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return done, err
	}
	if done.Events != done.Total {
		return done, fault.Halt("the event ledger of stream %q holds %d applied events where its feed counts %d; "+
			"run %s", t.Cursor.Stream, done.Events, done.Total, fault.Verify)
	}
	return done, t.ClearRebuildDue(ctx, p.Name)
}

// reproject gives a projection one page of events, and counts them in done.
func (t *Transaction) reproject(ctx context.Context, p *projection.Projection, items []Scanned, done *Rebuilt) error {
	t.ResetWatchdog(0)
	events := make([]*projection.Event, 0, len(items))
	for _, item := range items {
		if !item.Readable() {
			return fault.Halt("operation %s was applied but cannot be read now: %s", item.OperationID, item.Problem())
		}
		if item.Cause.Reason == quarantine.UnknownContractShape {
			done.Undeclared++
		}
		events = append(events, &item.Event)
	}
	if len(events) == 0 {
		return nil
	}
	done.Events += int64(len(events))
	if err := t.project(ctx, p, events); err != nil {
		first, last := events[0].OperationID, events[len(events)-1].OperationID
		return retry.Permanent(fmt.Errorf("between operations %s and %s: %w", first, last, err))
	}
	return nil
}

// markForRebuild notes that an ordered projection has missed a backfilled event.
func (t *Transaction) markForRebuild(ctx context.Context, p *projection.Projection) error {
	if err := checkRebuildable(p, t.Cursor, true); err != nil {
		return err
	}
	return t.AddRebuildDue(ctx, p.Name)
}

// checkRebuildable fails if a projection needs a reset and has none, or if some of the stream's events were pruned.
func checkRebuildable(p *projection.Projection, cursor store.Cursor, reset bool) error {
	if reset && p.Reset == nil {
		return fault.Halt("projection %q cannot be rebuilt: it has no reset", p.Name)
	}
	if cursor.PrunedPosition > 0 {
		return fault.Halt("projection %q needs the whole ledger, but the first %d events of stream %q were pruned",
			p.Name, cursor.PrunedPosition, cursor.Stream)
	}
	return nil
}
