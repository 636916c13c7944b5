package horizon

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

// spanProgress is how far paging has got through a span.
type spanProgress struct {
	*span

	anchor chain.Anchor // the last operation accepted, with which the next page must begin; zero if there is none
	unseen []uint32     // the ledgers with operations of which none has been served yet
	served int          // how many operations have been accepted
	done   bool
}

func newSpanProgress(s *span) *spanProgress {
	p := &spanProgress{span: s, done: s.operations == 0}
	if s.from != nil {
		p.anchor = s.from.Anchor
	}
	for _, l := range s.ledgers {
		if *l.Operations > 0 && l.Sequence > chain.LedgerOf(p.anchor.Token) {
			p.unseen = append(p.unseen, l.Sequence)
		}
	}
	return p
}

// nextPage fetches a page and returns the span's next operations. If it fails, it can be called again.
func (p *spanProgress) nextPage(ctx context.Context, pager *pager) ([]record, error) {
	page, err := pager.fetchOperations(ctx, operationsAfter(p.nextQuery()))
	if err != nil {
		return nil, err
	}
	return p.accept(page)
}

// nextQuery returns the cursor and the limit with which to ask for the next page.
func (p *spanProgress) nextQuery() (after int64, limit int) {
	after, limit = chain.FirstToken(p.ledgers[0].Sequence), pageLimit
	if p.anchor.Token != 0 {
		after = p.anchor.Token - 1
	}
	if left := p.operations - p.served; left >= 0 {
		limit = min(left+2, pageLimit) // the two are the anchor and the next span's first operation
	}
	return after, limit
}

// accept takes the answer to [spanProgress.nextQuery], sorted by token, and returns those of its operations that are
// proved to be the span's next. Records without a token sort first, and are returned too, to be rejected later.
//
// The span is done when the page reaches an operation beyond it, or when the host has no more to give and every ledger
// with operations has appeared. Otherwise a page that adds nothing is an error:
//   - a [source.Break], if it lacks or contradicts the anchor, or jumps over a ledger that has operations;
//   - [source.ErrLagging], if it ends before the anchor or before such a ledger;
//   - a plain error, if it is full.
//
// After an error no operation has been accepted.
func (p *spanProgress) accept(page []record) ([]record, error) {
	after, limit := p.nextQuery()
	short := len(page) < limit
	tokenless := 0
	for tokenless < len(page) && page[tokenless].token == 0 {
		tokenless++
	}
	start := tokenless // where the new operations begin
	if p.anchor.Token != 0 {
		var err error
		if start, err = findAnchor(page, p.anchor); err != nil {
			return nil, err
		}
		page = slices.Delete(page, start, start+1)
	}
	run := p.scan(page[start:], tokenless)
	end := start + run.length

	// A short page means that the host has no more, unless a proxy has capped its size. So while /ledgers counts more
	// operations than were served, only a short page that adds nothing is believed.
	exhausted := short && (run.length == 0 || p.served+run.length+tokenless >= p.operations)
	p.next = run.next
	p.done = run.next.Token != 0 || run.gap == nil && exhausted && len(run.unseen) <= run.tokenless
	switch {
	case p.done || run.length > 0: // what lies before a gap is accepted, and the next page reports the gap
	case run.gap != nil:
		return nil, run.gap
	case short:
		return nil, fmt.Errorf("%w: it has no operations in ledger %d", source.ErrLagging, run.unseen[0])
	default:
		p.served = p.operations + 1 // so that the retry asks for a full page
		return nil, fmt.Errorf("GET /operations: the page does not move on from %d", after)
	}
	if run.length > 0 {
		if p.first.Token == 0 {
			p.first = page[start].anchor()
		}
		p.anchor = page[end-1].anchor()
	}
	p.unseen, p.served = run.unseen, p.served+run.length
	return page[:end], nil
}

// pageRun is the part of a page that continues a span, and what ended it.
type pageRun struct {
	length    int
	unseen    []uint32      // what is left of the span's unseen ledgers
	tokenless int           // the records without a token that have not been counted for a ledger
	next      chain.Anchor  // set if it ended at an operation beyond the span
	gap       *source.Break // set if it ended at a jump over a ledger that has operations
}

// scan finds how many of some new operations continue the span. A record without a token may be all that some ledger
// holds, so each of those allows one ledger to be jumped over.
func (p *spanProgress) scan(records []record, tokenless int) pageRun {
	run := pageRun{unseen: p.unseen, tokenless: tokenless}
	for i := range records {
		at := chain.LedgerOf(records[i].token)
		for len(run.unseen) > 0 && run.unseen[0] < at {
			if run.tokenless == 0 {
				run.gap = source.MissingLedgers(run.unseen[0], at-1)
				return run
			}
			run.unseen, run.tokenless = run.unseen[1:], run.tokenless-1
		}
		if at > p.last().Sequence {
			run.next = records[i].anchor()
			return run
		}
		if len(run.unseen) > 0 && run.unseen[0] == at {
			run.unseen = run.unseen[1:]
		}
		run.length++
	}
	return run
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
