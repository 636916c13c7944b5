package job

import (
	"context"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/source"
)

// Range is the tokens above After, up to and with Through.
type Range struct{ After, Through int64 }

// Progress is how far a job has got through a range.
type Progress struct {
	Done, Total int64 // ledgers, or events where no Horizon is read
	Operations  int64
}

func (r Range) progress(at chain.Bookmark, operations int64) Progress {
	first := int64(chain.After(r.After).Ledger)
	total := int64(chain.LedgerOf(r.Through-1)) - first
	return Progress{min(max(int64(at.Ledger)-first, 0), total), total, operations}
}

// Finding is an operation about which something is wrong or missing.
type Finding struct {
	OperationID string
	Kind        string
	Detail      string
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

// overRange turns two positions into a range, and runs a job on it. If Horizon
// prunes its oldest ledger before a job that starts there has begun, the job
// starts at the next that is the oldest.
func overRange(ctx context.Context, r *source.Reader, start, end source.Position, work func(Range) (began bool, err error)) (err error) {
	if end.Precedes(start) {
		return fault.Usage("%s %s lies before %s %s", fault.End, end, fault.Start, start)
	}
	var span Range
	if span.After, err = r.Start(ctx, start); err != nil {
		return err
	}
	if span.Through, err = r.End(ctx, end); err != nil {
		return err
	}
	for {
		began, err := work(span)
		if began || start != source.Oldest || source.ResumeAfter(err) == 0 {
			return err
		}
		oldest, failure := r.Start(ctx, source.Oldest)
		if failure != nil || oldest <= span.After || oldest > span.Through {
			return err
		}
		span.After = oldest
	}
}
