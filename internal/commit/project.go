package commit

import (
	"context"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// projectionError is a failure inside a projection, as opposed to one of
// Tidemark's own writes, for which no event is ever to blame.
type projectionError struct {
	name string
	err  error
}

func (e *projectionError) Error() string { return e.name + ": " + e.err.Error() }
func (e *projectionError) Unwrap() error { return e.err }

// Project calls a projection with events that are in chain order.
func (t *Transaction) Project(ctx context.Context, p *projection.Projection, events []*projection.Event) error {
	err := p.Run(ctx, t.Tx, t.Cursor.Stream, func(run func([]*projection.Event) bool) {
		for _, round := range rounds(p.Order, events) {
			if t.Alive(p.Timeout); !run(round) {
				return
			}
		}
	})
	if err != nil {
		return &projectionError{"projection " + p.Name, err}
	}
	return nil
}

// rounds splits events so that each round has at most one of each key, and a
// key's events keep their order.
func rounds(order projection.Order, events []*projection.Event) (all [][]*projection.Event) {
	if order == projection.AnyOrder {
		return [][]*projection.Event{events}
	}
	seen := map[string]int{}
	for _, e := range events {
		key := ""
		if order == projection.PerKey {
			key = e.Key()
		}
		round := seen[key]
		if seen[key]++; round == len(all) {
			all = append(all, nil)
		}
		all[round] = append(all[round], e)
	}
	return all
}

// oweRebuild notes that an ordered projection has missed a backfilled event.
func (t *Transaction) oweRebuild(ctx context.Context, p *projection.Projection) error {
	const note = `update tidemark.horizon_cursors set rebuild_due = rebuild_due || $2::text where stream_name = $1 and $2 <> all(rebuild_due)`
	if err := CanRebuild(p, t.Cursor, true); err != nil {
		return err
	}
	_, err := t.Exec(ctx, note, t.Cursor.Stream, p.Name)
	return err
}

// RebuildsDue returns the projections that have missed backfilled events.
func RebuildsDue(ctx context.Context, db ledger.DB, stream string) (names []string, err error) {
	err = db.QueryRow(ctx, `select rebuild_due from tidemark.horizon_cursors where stream_name = $1`, stream).Scan(&names)
	return names, err
}

// CanRebuild says what stands in the way of rebuilding a projection, if anything.
func CanRebuild(p *projection.Projection, cursor ledger.Cursor, reset bool) error {
	if reset && p.Reset == nil {
		return fault.Halt("projection %q cannot be rebuilt: it has no reset", p.Name)
	}
	if cursor.PrunedPosition > 0 {
		return fault.Halt("projection %q needs the whole ledger, but the first %d events of stream %q were pruned",
			p.Name, cursor.PrunedPosition, cursor.Stream)
	}
	return nil
}

// Rebuilt is the result of a rebuild.
type Rebuilt struct {
	Events int64 `json:"events"`
	Total  int64 `json:"total"`
	// Undeclared counts applied calls that match none of today's declarations.
	// They stay plain calls.
	Undeclared int64 `json:"undeclared"`
}

// Rebuild gives a projection every applied event in the ledger, in chain
// order, after its Reset if reset is true. Readers see the old rows until the
// transaction commits. Progress may be nil.
func (t *Transaction) Rebuild(ctx context.Context, p *projection.Projection, reset bool, progress func(Rebuilt)) (Rebuilt, error) {
	done := Rebuilt{Total: t.Cursor.FeedPosition}
	if err := CanRebuild(p, t.Cursor, reset); err != nil {
		return done, err
	}
	var joined int64
	if p.Start == projection.FromNow { // what it was meant not to see, it does not see now
		stored, err := ReadDefinition(ctx, t.DB, t.Cursor.Stream)
		if err != nil {
			return done, err
		}
		joined = stored.Joined[p.Name]
		done.Total -= joined
	}
	if reset {
		t.watchdog.Stop() // deleting takes as long as the table is large
		if err := p.RunReset(ctx, t.Tx, t.Cursor.Stream); err != nil {
			return done, retry.Permanent(fmt.Errorf("reset of projection %s: %w", p.Name, err))
		}
	}

	// The stream is locked, so its ledger stands still and another connection
	// can read ahead while this one writes.
	group, groupCtx := errgroup.WithContext(ctx)
	pages := make(chan []*Item, 1)
	group.Go(func() error {
		defer close(pages)
		return t.writer.Rules.Scan(groupCtx, t.writer.DB.DB, ledger.Page{AfterToken: -1, Through: math.MaxInt64}, func(items []*Item) error {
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
			items = slices.DeleteFunc(items, func(item *Item) bool { return item.FeedPosition <= joined })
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
		return done, fault.Halt("the ledger of stream %q holds %d applied events where its feed counts %d; run `tidemark verify`",
			t.Cursor.Stream, done.Events, done.Total)
	}
	const settled = `update tidemark.horizon_cursors set rebuild_due = array_remove(rebuild_due, $2) where stream_name = $1`
	_, err := t.Exec(ctx, settled, t.Cursor.Stream, p.Name)
	return done, err
}

func (t *Transaction) reproject(ctx context.Context, p *projection.Projection, items []*Item, done *Rebuilt) error {
	t.Alive(0)
	events := make([]*projection.Event, 0, len(items))
	for _, item := range items {
		if !item.readable() {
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
	if err := t.Project(ctx, p, events); err != nil {
		return retry.Permanent(fmt.Errorf("between operations %s and %s: %w", events[0].OperationID, events[len(events)-1].OperationID, err))
	}
	return nil
}
