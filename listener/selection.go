package listener

import (
	"context"
	"iter"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// selection yields one stream's chosen entries in chain order.
type selection struct {
	stream string
	next   func(limit int) ([]quarantine.Entry, error)
}

// batches yields a selection in parts that suit one commit, in number and in bytes.
func (s *stream) batches(ctx context.Context, from selection) iter.Seq2[[]quarantine.Entry, error] {
	return func(yield func([]quarantine.Entry, error) bool) {
		for limit := min(s.rules.BatchSize(), 2000); ; {
			entries, err := from.next(limit)
			if err == nil && len(entries) == 0 {
				return
			}
			for n := 0; err == nil && len(entries) > 0; entries = entries[n:] {
				n, err = ledger.Fitting(ctx, s.listener.db.DB, s.Name, quarantine.OperationIDs(entries[:min(limit, len(entries))]))
				if err == nil && !yield(entries[:n], nil) {
					return
				}
				limit = min(s.rules.BatchSize(), 2000, 2*n)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

func (l *Listener) choose(ctx context.Context, r Resolve) (selections []selection, err error) {
	if (r.All == nil) == (len(r.IDs) == 0) {
		return nil, fault.Usage("give either quarantine ids or all")
	}
	if r.All != nil {
		return l.chooseAll(ctx, *r.All)
	}
	entries, err := l.entries(ctx, r.IDs)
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

func (l *Listener) chooseAll(ctx context.Context, f quarantine.Filter) (selections []selection, err error) {
	if err := f.Validate(); err != nil {
		return nil, fault.Usage("%w", err)
	}
	cursors, err := ledger.ReadCursors(ctx, l.db.DB)
	for _, c := range cursors {
		if f.Stream != c.Stream && (f.Stream != "" || c.Retired) {
			continue
		}
		walk := quarantine.Walk{Filter: f}
		walk.Filter.Stream = c.Stream
		probe := walk
		if first, err := probe.Next(ctx, l.db.DB, 1); err != nil {
			return nil, err
		} else if len(first) > 0 {
			selections = append(selections, selection{c.Stream, func(limit int) ([]quarantine.Entry, error) { return walk.Next(ctx, l.db.DB, limit) }})
		}
	}
	return selections, err
}
