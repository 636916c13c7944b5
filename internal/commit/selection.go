package commit

import (
	"context"
	"iter"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/quarantine"
)

// selection yields one stream's chosen entries in chain order.
type selection struct {
	stream string
	next   func(limit int) ([]quarantine.Entry, error)
}

// batches yields a selection in parts that suit one commit, in number and in bytes.
func (w *Writer) batches(ctx context.Context, from selection) iter.Seq2[[]quarantine.Entry, error] {
	return func(yield func([]quarantine.Entry, error) bool) {
		for limit := min(w.Rules.BatchSize(), 2000); ; {
			entries, err := from.next(limit)
			if err == nil && len(entries) == 0 {
				return
			}
			for n := 0; err == nil && len(entries) > 0; entries = entries[n:] {
				n, err = store.CountWithinBytes(ctx, w.DB.DB, w.Rules.Stream, worklist.OperationIDs(entries[:min(limit, len(entries))]))
				if err == nil && !yield(entries[:n], nil) {
					return
				}
				limit = min(w.Rules.BatchSize(), 2000, 2*n)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

func choose(ctx context.Context, db postgres.DB, r quarantine.Request) (selections []selection, err error) {
	if (r.All == nil) == (len(r.IDs) == 0) {
		return nil, fault.Usage("give either quarantine ids or all")
	}
	if r.All != nil {
		return chooseAll(ctx, db, *r.All)
	}
	entries, err := worklist.GetAll(ctx, db, r.IDs...)
	for len(entries) > 0 {
		end := 1
		for end < len(entries) && entries[end].Stream == entries[0].Stream {
			end++
		}
		rest := entries[:end]
		selections = append(selections, selection{rest[0].Stream, func(limit int) (some []quarantine.Entry, _ error) {
			some, rest = rest[:min(limit, len(rest))], rest[min(limit, len(rest)):]
			return some, nil
		}})
		entries = entries[end:]
	}
	return selections, err
}

func chooseAll(ctx context.Context, db postgres.DB, f quarantine.Filter) (selections []selection, err error) {
	if err := worklist.ValidateFilter(f); err != nil {
		return nil, fault.Usage("%w", err)
	}
	cursors, err := store.ReadCursors(ctx, db)
	for _, c := range cursors {
		if f.Stream != c.Stream && (f.Stream != "" || c.Retired) {
			continue
		}
		walk := worklist.Walk{Filter: f}
		walk.Filter.Stream = c.Stream
		probe := walk
		if first, err := probe.Next(ctx, db, 1); err != nil {
			return nil, err
		} else if len(first) > 0 {
			selections = append(selections, selection{c.Stream, func(limit int) ([]quarantine.Entry, error) { return walk.Next(ctx, db, limit) }})
		}
	}
	return selections, err
}
