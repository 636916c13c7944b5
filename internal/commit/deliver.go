package commit

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// Delivery is a batch of items. From Horizon, it is also the claim that these
// are all that the stream keeps above After, up to and with To.
type Delivery struct {
	Items []*classify.Item
	After int64
	To    chain.Bookmark

	// Backfill admits new operations behind the cursor, audited.
	Backfill *Backfill
	DryRun   bool
}

// Backfill is the authority for a delivery behind the cursor.
type Backfill struct {
	By       ledger.Intent
	Complete bool // no account is left out, so gaps in the range close
}

// ErrCursorBehind reports that the database's cursor has not reached the start
// of a delivery: it has lost commits, and reading must resume from its cursor.
var ErrCursorBehind = errors.New("the database's cursor is behind what was already committed")

// Commit gives every item its outcome, and returns them in the items' order. That takes one transaction, unless a
// projection has run past its time limit on so many items.
func (w *Writer) Commit(ctx context.Context, d Delivery) (results []Result, err error) {
	for {
		var part, rest Delivery
		var report Report
		began := time.Now()
		err := w.Do(ctx, func(ctx context.Context, t *Transaction) (err error) {
			part, rest = d.split(w.partSize.of(len(d.Items)))
			tasks := newTasks(part.Items)
			report.Evicted, err = t.deliver(ctx, part, tasks)
			report.Results = resultsOf(tasks)
			return err
		})
		if err != nil {
			return nil, err
		}
		if !d.DryRun {
			w.report(report, began)
		}
		if results = append(results, report.Results...); len(rest.Items) == 0 {
			return results, nil
		}
		d = rest
	}
}

func (t *Transaction) deliver(ctx context.Context, d Delivery, tasks []*task) (evicted int64, err error) {
	if d.After > t.Cursor.Token || d.Backfill != nil && d.To.Token > t.Cursor.Token {
		return 0, retry.Permanent(ErrCursorBehind)
	}
	if d.Backfill != nil && len(d.Items) > 0 {
		if err := t.writer.Rules.CanBackfill(ctx, t.DB, t.Cursor, d.After, d.To.Token); err != nil {
			return 0, err
		}
	}
	fresh, refused, err := t.deduplicate(ctx, tasks, d.Backfill != nil)
	if err != nil {
		return 0, err
	}
	if err := t.Reject(ctx, refused); err != nil {
		return 0, err
	}
	a := application{Transaction: t, backfill: d.Backfill != nil}
	t.useSavepoints = t.useSavepoints || d.DryRun // there will be no COMMIT to check deferred constraints
	if evicted, err = a.run(ctx, fresh); err != nil {
		return 0, err
	}
	if d.Backfill == nil {
		t.Cursor.Advance(d.To)
	} else if err := d.recordBackfill(ctx, t, len(fresh)); err != nil {
		return 0, err
	}
	if d.DryRun || len(fresh)+len(refused) == 0 && !t.Changed() && d.Backfill == nil {
		return evicted, ErrRollBack
	}
	return evicted, nil
}

func (w *Writer) report(report Report, began time.Time) {
	report.Took = time.Since(began)
	w.partSize.committed(len(report.Results), report.Took, w.Rules.shortestTimeout())
	if w.OnCommit != nil {
		w.OnCommit(report)
	}
}
