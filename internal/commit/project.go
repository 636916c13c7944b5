package commit

import (
	"context"

	"github.com/tidemark/tidemark/projection"
)

// projectionError is a failure inside a projection, as opposed to one of
// Tidemark's own writes, for which no event is ever to blame.
type projectionError struct {
	name string
	err  error
}

func (e *projectionError) Error() string { return e.name + ": " + e.err.Error() }
func (e *projectionError) Unwrap() error { return e.err }

// project calls a projection with events that are in chain order.
func (t *Transaction) project(ctx context.Context, p *projection.Projection, events []*projection.Event) error {
	err := runApply(ctx, p, t.Tx, t.Cursor.Stream, func(run func([]*projection.Event) bool) {
		for _, round := range rounds(p.Order, events) {
			t.ResetWatchdog(p.Timeout)
			if !run(round) {
				return
			}
		}
	})
	if err != nil {
		return &projectionError{"projection " + p.Name, err}
	}
	return nil
}

// rounds divides events among the calls of a projection. One that takes any order gets them all at once, and a strict
// one gets them one by one. Otherwise each round has at most one event of each key, and a key's events keep their
// order.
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
		seen[key]++
		if round == len(all) {
			all = append(all, nil)
		}
		all[round] = append(all[round], e)
	}
	return all
}
