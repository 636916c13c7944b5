package maintain

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
)

// Rebuild resets a projection and fills it from the ledger, in one audited
// transaction. The stream waits meanwhile. Progress may be nil.
func Rebuild(ctx context.Context, w *commit.Writer, name string, by ledger.Intent, progress func(commit.Rebuilt)) (done commit.Rebuilt, err error) {
	i := slices.IndexFunc(w.Rules.Projections, func(p projection.Projection) bool { return p.Name == name })
	if i < 0 {
		return done, fault.Usage("stream %q has no projection %q in this configuration", w.Rules.Stream, name)
	}
	err = w.Do(ctx, func(ctx context.Context, t *commit.Transaction) error {
		if done, err = t.Rebuild(ctx, &w.Rules.Projections[i], true, progress); err != nil {
			return err
		}
		return ledger.Audit(ctx, t.DB, t.Cursor.Stream, "rebuild", by, struct {
			Projection string `json:"projection"`
			Events     int64  `json:"events"`
		}{name, done.Events})
	})
	return done, err
}

// RebuildDue rebuilds the ordered projections that have missed backfilled
// events, and returns their names.
func RebuildDue(ctx context.Context, w *commit.Writer, by ledger.Intent) (rebuilt []string, err error) {
	due, err := commit.RebuildsDue(ctx, w.DB.DB, w.Rules.Stream)
	if err != nil {
		return nil, err
	}
	for _, name := range w.Rules.Ordered() {
		if slices.Contains(due, name) {
			if _, err := Rebuild(ctx, w, name, by, nil); err != nil {
				return rebuilt, err
			}
			rebuilt = append(rebuilt, name)
		}
	}
	return rebuilt, nil
}
