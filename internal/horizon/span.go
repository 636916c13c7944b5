package horizon

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/queue"
	"github.com/tidemark/tidemark/ledger"
)

// span is a range of ledgers that one worker reads. It proves itself whole:
// each ledger that the survey shows with operations must appear, and each page
// must begin with the last operation of the page before.
type span struct {
	ledgers    []ledgerInfo
	operations int // by the survey's count

	// from is where the stream stands, for the first span with operations.
	// The others are tied to their predecessors by first and next.
	from *ledger.Position

	turn   chan struct{} // closed when the spans before it have been emitted
	chunks *queue.Queue[Chunk]
	first  ledger.Anchor // set before the first chunk
	next   ledger.Anchor // the operation that follows the span, if one was served
	err    error
}

func (s *span) last() ledgerInfo { return s.ledgers[len(s.ledgers)-1] }

// wholeBefore returns the position of the span's last ledger before a given one.
func (s *span) wholeBefore(sequence uint32) ledger.Position {
	i := min(int(sequence)-int(s.ledgers[0].Sequence), len(s.ledgers)) - 1
	if i < 0 {
		return ledger.Position{}
	}
	return s.ledgers[i].position()
}

// spanReader is a span in progress.
type spanReader struct {
	*span
	*pager
	until int64

	anchor ledger.Anchor
	unseen []uint32 // ledgers with operations of which none has been served yet
	served int
	done   bool
}

func (s *span) read(ctx context.Context, p *pager, until int64) error {
	r := spanReader{span: s, pager: p, until: until, done: s.operations == 0}
	skipThrough := int64(0)
	if s.from != nil {
		if r.anchor = s.from.Anchor; r.anchor.Token == 0 { // reading starts with the ledger, maybe before the stream does
			skipThrough = s.from.Token
		}
	}
	for _, l := range s.ledgers {
		if *l.Operations > 0 && l.Sequence > LedgerOf(r.anchor.Token) {
			r.unseen = append(r.unseen, l.Sequence)
		}
	}

	whole := s.last().Sequence + 1
	for !r.done {
		var records []record
		if err := insist(ctx, func() (err error) { records, err = r.nextPage(ctx); return err }); err != nil {
			return err
		}
		if i := slices.IndexFunc(records, func(rec record) bool { return rec.token > until }); i >= 0 {
			records, r.done, whole = records[:i], true, LedgerOf(until)
		}
		records = slices.DeleteFunc(records, func(rec record) bool {
			return rec.token > firstToken(s.ledgers[0].Sequence) && rec.token <= skipThrough
		})
		if len(records) == 0 {
			continue
		}
		last := records[len(records)-1].anchor()
		chunk, err := p.chunk(ctx, records)
		if err != nil {
			return err
		}
		if chunk.To = s.wholeBefore(LedgerOf(last.Token)); r.done {
			chunk.To = s.wholeBefore(whole)
		}
		chunk.To.Token, chunk.To.Anchor = last.Token, last
		if err := s.chunks.Put(ctx, chunk, chunk.Size); err != nil || r.done {
			return err
		}
	}
	return s.chunks.Put(ctx, Chunk{To: s.wholeBefore(whole)}, 0)
}

// nextPage returns the span's next operations, as far as they are proved to
// follow on. It changes nothing when it fails.
func (r *spanReader) nextPage(ctx context.Context) ([]record, error) {
	after, limit := firstToken(r.span.ledgers[0].Sequence), pageLimit
	if r.anchor.Token != 0 {
		after = r.anchor.Token - 1
	}
	if left := r.operations - r.served; left >= 0 {
		limit = min(left+2, pageLimit) // with the anchor before and the next span's first after
	}
	page, err := r.fetchOperations(ctx, request{path: "/operations", query: pageQuery(after, limit)})
	if err != nil {
		return nil, err
	}
	short := len(page) < limit
	placed := 0 // records without a sound token come first
	for placed < len(page) && page[placed].token == 0 {
		placed++
	}
	fresh := placed
	if r.anchor.Token != 0 {
		if fresh, err = findAnchor(page, r.anchor); err != nil {
			return nil, err
		}
		page = slices.Delete(page, fresh, fresh+1)
	}

	// A record without a token may be all that some ledger holds.
	unseen, excused, end := r.unseen, placed, fresh
	var broken *Break
	for ; end < len(page); end++ {
		at := LedgerOf(page[end].token)
		for ; len(unseen) > 0 && unseen[0] < at && excused > 0; excused-- {
			unseen = unseen[1:]
		}
		if len(unseen) > 0 && unseen[0] < at {
			broken = missingLedgers(unseen[0], at-1)
			break
		}
		if at > r.last().Sequence {
			r.next = page[end].anchor()
			break
		}
		if len(unseen) > 0 && unseen[0] == at {
			unseen = unseen[1:]
		}
	}

	// A short page proves that its last record's ledger is whole, unless a proxy
	// has capped it. If the survey counted more, only one that adds nothing does.
	exhausted := short && (end == fresh || r.served+end-fresh+placed >= r.operations)
	r.done = r.next.Token != 0 || broken == nil && exhausted && len(unseen) <= excused
	switch {
	case r.done || end > fresh:
	case broken != nil:
		return nil, broken
	case short:
		return nil, fmt.Errorf("%w: it has no operations in ledger %d", errLagging, unseen[0])
	default:
		r.served = r.operations + 1 // ask for a full page
		return nil, fmt.Errorf("GET /operations: the page does not move on from %d", after)
	}
	if end > fresh {
		if r.first.Token == 0 {
			r.first = page[fresh].anchor()
		}
		r.anchor = page[end-1].anchor()
	}
	r.unseen, r.served = unseen, r.served+end-fresh
	return page[:end], nil
}

// findAnchor returns where the anchor stands in a page that was asked to begin with it.
func findAnchor(page []record, anchor ledger.Anchor) (int, error) {
	i := slices.IndexFunc(page, func(r record) bool { return r.token >= anchor.Token })
	switch {
	case i < 0:
		return 0, fmt.Errorf("%w: it has not reached operation %d", errLagging, anchor.Token)
	case page[i].anchor().Equal(anchor):
		return i, nil
	case LedgerOf(page[i].token) > LedgerOf(anchor.Token):
		return 0, missingLedgers(LedgerOf(anchor.Token), LedgerOf(page[i].token)-1)
	}
	return 0, anchorContradicted(anchor)
}
