package commit

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
)

// Delivery is a batch of items. From Horizon, it is also the claim that these
// are all that the stream keeps above After, up to and with To.
type Delivery struct {
	Items []*Item
	After int64
	To    ledger.Position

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

// Commit gives every item its outcome. That takes one transaction, unless a
// projection has run past its time limit on so many.
func (w *Writer) Commit(ctx context.Context, d Delivery) error {
	for {
		var part, rest Delivery
		var report Report
		began := time.Now()
		err := w.Do(ctx, func(ctx context.Context, t *Transaction) (err error) {
			part, rest = d.split(w.partSize.of(len(d.Items)))
			report.Items = part.Items
			report.Evicted, err = t.deliver(ctx, part)
			return err
		})
		if err != nil {
			return err
		}
		if !d.DryRun {
			w.report(report, began)
		}
		if len(rest.Items) == 0 {
			return nil
		}
		d = rest
	}
}

func (t *Transaction) deliver(ctx context.Context, d Delivery) (evicted int64, err error) {
	if d.After > t.Cursor.Token || d.Backfill != nil && d.To.Token > t.Cursor.Token {
		return 0, retry.Permanent(ErrCursorBehind)
	}
	if d.Backfill != nil && len(d.Items) > 0 {
		if err := t.writer.Rules.CanBackfill(ctx, t.DB, t.Cursor, d.After, d.To.Token); err != nil {
			return 0, err
		}
	}
	fresh, refused, err := judge(ctx, t, d)
	if err != nil {
		return 0, err
	}
	if err := t.Reject(ctx, refused); err != nil {
		return 0, err
	}
	s := settlement{Transaction: t, backfill: d.Backfill != nil}
	t.careful = t.careful || d.DryRun // there will be no COMMIT to check deferred constraints
	if evicted, err = s.run(ctx, fresh); err != nil {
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
	w.partSize.committed(len(report.Items), report.Took, w.Rules.shortestTimeout())
	if w.OnCommit != nil {
		w.OnCommit(report)
	}
}

// judge gives duplicates and rejections their results, and returns the rest.
func judge(ctx context.Context, t *Transaction, d Delivery) (fresh []*Item, refused []ledger.Refused, err error) {
	events := make([]*ledger.Event, 0, len(d.Items))
	for _, item := range d.Items {
		if item.Invalid == nil {
			events = append(events, &item.Event.Event)
		}
	}
	verdicts, err := t.Judge(ctx, events, d.Backfill != nil)
	if err != nil {
		return nil, nil, err
	}

	fresh = make([]*Item, 0, len(events))
	for _, item := range d.Items {
		verdict := ledger.Verdict{Outcome: ledger.Rejected, Refusal: item.Invalid}
		if item.Invalid == nil {
			verdict, verdicts = verdicts[0], verdicts[1:]
		}
		if verdict.Refusal != nil && verdict.Refusal.Code() == ledger.CodeStale && item.UnwantedWhenRead(t.Cursor) {
			verdict = ledger.Verdict{Outcome: ledger.PassedOver}
		}
		item.Result = Result{Outcome: verdict.Outcome, Refusal: verdict.Refusal}
		if verdict.New() {
			fresh = append(fresh, item)
		} else if verdict.Refusal != nil {
			refused = append(refused, ledger.Refused{Event: &item.Event.Event, Refusal: verdict.Refusal})
		}
	}
	return fresh, refused, nil
}

// CanBackfill refuses a range in which a pruned operation could be applied
// again, and any range while a projection that depends on order cannot be rebuilt.
func (r *Rules) CanBackfill(ctx context.Context, db ledger.DB, cursor ledger.Cursor, after, through int64) error {
	for i := range r.Projections {
		if p := &r.Projections[i]; p.Order != projection.AnyOrder {
			if err := CanRebuild(p, cursor, true); err != nil {
				return fault.Halt("a backfill needs a rebuild of each projection that depends on order, and %w", err)
			}
		}
	}
	if ok, err := ledger.Backfillable(ctx, db, cursor, after, through); ok || err != nil {
		return err
	}
	return fault.Halt("the ledger is pruned up to operation %d, so what is missing there cannot be told; "+
		"begin at that token or later, or keep to an open gap as `tidemark status` shows it", cursor.PrunedToken)
}

func (d *Delivery) recordBackfill(ctx context.Context, t *Transaction, admitted int) error {
	if d.Backfill.Complete {
		if err := t.Fill(ctx, d.After, d.To.Token); err != nil {
			return err
		}
	}
	if admitted == 0 {
		return nil
	}
	return ledger.Audit(ctx, t.DB, t.Cursor.Stream, "backfill", d.Backfill.By, struct {
		After    int64 `json:"after,string"`
		Through  int64 `json:"through,string"`
		Admitted int   `json:"admitted"`
	}{d.After, d.To.Token, admitted})
}

// Tally counts outcomes.
type Tally struct {
	Applied     int64 `json:"applied"`
	Duplicate   int64 `json:"duplicate"`
	Quarantined int64 `json:"quarantined"`
	Conflict    int64 `json:"conflict"`
	Stale       int64 `json:"stale"`
	Invalid     int64 `json:"invalid"`
	PassedOver  int64 `json:"passedOver"`
}

// Add counts the items' results.
func (t *Tally) Add(items []*Item) {
	for _, item := range items {
		switch result := item.Result; {
		case result.Outcome == ledger.Applied:
			t.Applied++
		case result.Outcome == ledger.Duplicate:
			t.Duplicate++
		case result.Outcome == ledger.Quarantined:
			t.Quarantined++
		case result.Outcome != ledger.Rejected:
			t.PassedOver++
		case result.Refusal.Code() == ledger.CodeConflict:
			t.Conflict++
		case result.Refusal.Code() == ledger.CodeStale:
			t.Stale++
		default:
			t.Invalid++
		}
	}
}

// Total is the number of deliveries.
func (t Tally) Total() int64 {
	return t.Applied + t.Duplicate + t.Quarantined + t.Conflict + t.Stale + t.Invalid + t.PassedOver
}
