package maintain

import (
	"context"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/ledger"
)

// Range is the tokens above After, up to and with Through.
type Range struct{ After, Through int64 }

// Progress is how far a job has got through a range.
type Progress struct {
	Done, Total int64 // ledgers, or events where no Horizon is read
	Operations  int64
}

func (r Range) progress(at ledger.Position, operations int64) Progress {
	first := int64(ledger.After(r.After).Ledger)
	total := int64(horizon.LedgerOf(r.Through-1)) - first
	return Progress{min(max(int64(at.Ledger)-first, 0), total), total, operations}
}

// Finding is an operation about which something is wrong or missing.
type Finding struct {
	OperationID string `json:"operationId"`
	Kind        string `json:"kind"`
	Detail      string `json:"detail"`
}

// Observer hears of a job's progress and findings. Its fields may be nil.
type Observer struct {
	Progress func(Progress)
	Finding  func(Finding)
}

func (o Observer) advance(p Progress) {
	if o.Progress != nil {
		o.Progress(p)
	}
}

func (o Observer) find(f Finding) {
	if o.Finding != nil {
		o.Finding(f)
	}
}

// Backfilled is the result of a backfill.
type Backfilled struct {
	commit.Tally `json:",embed"`
	Rebuilt      []string `json:"rebuilt,omitempty"`
}

// Backfill admits the operations in a range behind the cursor that the ledger
// lacks. Each batch stands alone, so it can be interrupted and run again.
func Backfill(ctx context.Context, w *commit.Writer, r *horizon.Reader, span Range, by ledger.Intent, dryRun bool, observer Observer) (done Backfilled, err error) {
	cursor, err := ledger.ReadCursor(ctx, w.DB.DB, w.Rules.Stream)
	if err != nil {
		return done, err
	}
	if span.After >= cursor.Token {
		return done, fault.Usage("the range begins at or past the cursor (%d); `tidemark run` reads what lies ahead of it", cursor.Token)
	}
	span.Through = min(span.Through, cursor.Token) // the rest is the daemon's
	if err := w.Rules.CanBackfill(ctx, w.DB.DB, cursor, span.After, span.Through); err != nil {
		return done, err
	}

	authority := &commit.Backfill{By: by, Complete: r.Only == nil}
	write := func(ctx context.Context, chunk horizon.Chunk) error {
		err := w.Commit(ctx, commit.Delivery{Items: chunk.Items, After: chunk.After, To: chunk.To, Backfill: authority, DryRun: dryRun})
		if err != nil {
			return err
		}
		done.Add(chunk.Items)
		done.PassedOver += int64(chunk.PassedOver)
		for _, item := range chunk.Items {
			switch result := item.Result; result.Outcome {
			case ledger.Rejected:
				observer.find(Finding{item.OperationID, string(result.Refusal.Code()), result.Refusal.Error()})
			case ledger.Quarantined:
				observer.find(Finding{item.OperationID, "quarantined", result.Entry.Detail})
			case ledger.Applied:
				observer.find(Finding{item.OperationID, "admitted", item.Type})
			}
		}
		observer.advance(span.progress(chunk.To, done.Total()))
		return nil
	}
	if err := r.Pump(ctx, ledger.After(span.After), span.Through, write); err != nil || dryRun {
		return done, err
	}
	if err := w.Commit(ctx, commit.Delivery{After: span.After, To: ledger.Position{Token: span.Through}, Backfill: authority}); err != nil {
		return done, err
	}
	done.Rebuilt, err = RebuildDue(ctx, w, by)
	return done, err
}
