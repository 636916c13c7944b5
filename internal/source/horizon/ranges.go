package horizon

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

// A span ends with a part-filled page of operations and one of transactions, so
// it should be worth a dozen requests or more. Its queue holds about one span,
// which bounds a stream's memory by its concurrency.
const (
	spanOperations = 2000
	spanLedgers    = 8000
	spanBytes      = 3 << 20
)

// errUnlinked says that a span's first operation is not the one that its
// predecessor saw next. Reading again from the anchor settles why.
var errUnlinked = errors.New("two ranges do not meet")

// ledgerSource yields ledgers that follow each other, one answer's at a time.
type ledgerSource func(context.Context) iter.Seq2[[]ledgerInfo, error]

// readLedgers cuts a run of ledgers into spans, reads them side by side, and
// emits their chunks in order.
func (p *hostSession) readLedgers(ctx context.Context, pages ledgerSource) error {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var head atomic.Int64 // the span being emitted: under a rate limit, it goes first
	spans, advanced := make(chan *span, p.Concurrency), make(chan struct{}, 1)
	from := p.resumeFrom()
	var surveyErr error
	working.Go(func() {
		defer close(spans)
		number := int64(0)
		surveyErr = cutSpans(pages(ctx), &from, func(s *span) bool {
			for number-head.Load() >= int64(p.host.Window(p.Concurrency)) {
				select {
				case <-advanced:
				case <-ctx.Done():
					return false
				}
			}
			spans <- s
			mine := number
			number++
			working.Go(func() {
				defer s.chunks.Close()
				pager := p.newPager(s.ledgers, func() int64 { return mine - head.Load() })
				defer pager.close()
				pager.turn = s.turn
				s.err = s.read(ctx, pager, p.Until)
			})
			return true
		})
	})

	var expected chain.Anchor
	for s := range spans {
		close(s.turn)
		for chunk, ok := s.chunks.Take(ctx); ok; chunk, ok = s.chunks.Take(ctx) {
			if s.operations > 0 && s.from == nil && (expected.Token == 0 || !s.first.Equal(expected)) {
				return errUnlinked
			}
			if err := p.Emit(chunk); err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if s.err != nil {
			return s.err
		}
		if s.operations > 0 {
			expected = s.next
		}
		head.Add(1)
		select {
		case advanced <- struct{}{}:
		default:
		}
	}
	return errors.Join(surveyErr, context.Cause(ctx))
}

// cutSpans calls start with each span, also with the ledgers just before an error.
func cutSpans(pages iter.Seq2[[]ledgerInfo, error], from *chain.Bookmark, start func(*span) bool) error {
	s := new(span)
	flush := func() bool {
		if len(s.ledgers) == 0 {
			return true
		}
		full := s
		full.turn, full.chunks, s = make(chan struct{}), source.NewQueue[source.Chunk](spanBytes), new(span)
		if full.operations > 0 {
			full.from, from = from, nil
		}
		return start(full)
	}
	defer flush()
	for ledgers, err := range pages {
		for _, l := range ledgers {
			s.ledgers, s.operations = append(s.ledgers, l), s.operations+*l.Operations
			if (s.operations >= spanOperations || len(s.ledgers) == spanLedgers) && !flush() {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
