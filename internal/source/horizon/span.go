package horizon

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

// span is a range of ledgers that one worker reads. It proves itself whole:
// each ledger that the survey shows with operations must appear, and each page
// must begin with the last operation of the page before.
type span struct {
	ledgers    []ledgerInfo
	operations int // by the survey's count

	// from is where the stream stands, for the first span with operations.
	// The others are tied to their predecessors by first and next.
	from *chain.Bookmark

	turn   chan struct{} // closed when the spans before it have been emitted
	chunks *source.Queue[source.Chunk]
	first  chain.Anchor // set before the first chunk
	next   chain.Anchor // the operation that follows the span, if one was served
	err    error
}

func (s *span) last() ledgerInfo { return s.ledgers[len(s.ledgers)-1] }

// wholeBefore returns the position of the span's last ledger before a given one.
func (s *span) wholeBefore(sequence uint32) chain.Bookmark {
	i := min(int(sequence)-int(s.ledgers[0].Sequence), len(s.ledgers)) - 1
	if i < 0 {
		return chain.Bookmark{}
	}
	return s.ledgers[i].position()
}

// spanReader is a span in progress.
type spanReader struct {
	*span
	*pager
	until int64

	anchor chain.Anchor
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
		if *l.Operations > 0 && l.Sequence > chain.LedgerOf(r.anchor.Token) {
			r.unseen = append(r.unseen, l.Sequence)
		}
	}

	whole := s.last().Sequence + 1
	for !r.done {
		var records []record
		if err := source.RetryRequest(ctx, func() (err error) { records, err = r.nextPage(ctx); return err }); err != nil {
			return err
		}
		if i := slices.IndexFunc(records, func(rec record) bool { return rec.token > until }); i >= 0 {
			records, r.done, whole = records[:i], true, chain.LedgerOf(until)
		}
		records = slices.DeleteFunc(records, func(rec record) bool {
			return rec.token > chain.FirstToken(s.ledgers[0].Sequence) && rec.token <= skipThrough
		})
		if len(records) == 0 {
			continue
		}
		last := records[len(records)-1].anchor()
		chunk, err := p.chunk(ctx, records)
		if err != nil {
			return err
		}
		if chunk.To = s.wholeBefore(chain.LedgerOf(last.Token)); r.done {
			chunk.To = s.wholeBefore(whole)
		}
		chunk.To.Token, chunk.To.Anchor = last.Token, last
		if err := s.chunks.Put(ctx, chunk, chunk.Size); err != nil || r.done {
			return err
		}
	}
	return s.chunks.Put(ctx, source.Chunk{To: s.wholeBefore(whole)}, 0)
}

// nextPage returns the span's next operations, as far as they are proved to
// follow on. It changes nothing when it fails.
func (r *spanReader) nextPage(ctx context.Context) ([]record, error) {
	after, limit := chain.FirstToken(r.span.ledgers[0].Sequence), pageLimit
	if r.anchor.Token != 0 {
		after = r.anchor.Token - 1
	}
	if left := r.operations - r.served; left >= 0 {
		limit = min(left+2, pageLimit) // with the anchor before and the next span's first after
	}
	page, err := r.fetchOperations(ctx, source.Request{Path: "/operations", Query: pageQuery(after, limit)})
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
	var broken *source.Break
	for ; end < len(page); end++ {
		at := chain.LedgerOf(page[end].token)
		for ; len(unseen) > 0 && unseen[0] < at && excused > 0; excused-- {
			unseen = unseen[1:]
		}
		if len(unseen) > 0 && unseen[0] < at {
			broken = source.MissingLedgers(unseen[0], at-1)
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
		return nil, fmt.Errorf("%w: it has no operations in ledger %d", source.ErrLagging, unseen[0])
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
func findAnchor(page []record, anchor chain.Anchor) (int, error) {
	i := slices.IndexFunc(page, func(r record) bool { return r.token >= anchor.Token })
	switch {
	case i < 0:
		return 0, fmt.Errorf("%w: it has not reached operation %d", source.ErrLagging, anchor.Token)
	case page[i].anchor().Equal(anchor):
		return i, nil
	case chain.LedgerOf(page[i].token) > chain.LedgerOf(anchor.Token):
		return 0, source.MissingLedgers(chain.LedgerOf(anchor.Token), chain.LedgerOf(page[i].token)-1)
	}
	return 0, source.AnchorContradicted(anchor)
}
