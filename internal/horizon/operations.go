package horizon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/ledger"
)

// pager turns pages of operations into chunks. Its records live until its next page.
type pager struct {
	*Reader
	transactions
	parser  *ledger.Parser
	records []record

	// turn, if set, is closed when the pager's range is the next to be written.
	turn  <-chan struct{}
	large bool // its parser has grown past largestPooled
}

var parsers = sync.Pool{New: func() any { return new(ledger.Parser) }}

func (r *Reader) newPager(host *Host, ledgers []ledgerInfo, rank func() int64) *pager {
	return &pager{Reader: r, parser: parsers.Get().(*ledger.Parser),
		transactions: transactions{host, rank, ledgers, map[int64]*transaction{}}}
}

func (p *pager) close() {
	if !p.large {
		parsers.Put(p.parser)
	}
}

// fetchOperations returns a page in order of token, so those without one come first.
//
// A page stays in memory until its range is written. So a range that is read ahead
// of its turn leaves a large page until then, and a stream holds only one.
func (p *pager) fetchOperations(ctx context.Context, r request) ([]record, error) {
	if p.turn == nil {
		return p.parsePage(ctx, r)
	}
	select {
	case <-p.turn:
		return p.parsePage(ctx, r)
	default:
	}
	early := r
	early.sizeLimit = largestEarlyPage
	if page, err := p.parsePage(ctx, early); !errors.Is(err, errTooLarge) {
		return page, err
	}
	p.parser, p.records = new(ledger.Parser), nil
	select {
	case <-p.turn:
		return p.parsePage(ctx, r)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *pager) parsePage(ctx context.Context, r request) ([]record, error) {
	p.parser.Reset()
	p.records, r.rank = p.records[:0], p.rank
	err := p.host.page(ctx, r, func(decoder *jsontext.Decoder) error {
		// A parser's values keep every buffer that it has outgrown, which on a
		// large page comes to five times its size. So later records get their own.
		parser := p.parser
		if decoder.InputOffset() > 1<<20 {
			parser = new(ledger.Parser)
		}
		next, err := readRecord(parser, decoder)
		p.records = append(p.records, next)
		p.large = p.large || decoder.InputOffset() > largestPooled
		return err
	})
	p.large = p.large || errors.Is(err, errTooLarge)
	slices.SortStableFunc(p.records, func(a, b record) int { return cmp.Compare(a.token, b.token) })
	return p.records, err
}

// fetchAnchor returns a page with one operation, or why the host does not serve it.
func (p *pager) fetchAnchor(ctx context.Context, anchor ledger.Anchor) (page []record, err error) {
	err = insist(ctx, func() (err error) {
		if page, err = p.fetchOperations(ctx, request{path: "/operations", query: pageQuery(anchor.Token-1, 1)}); err == nil {
			_, err = findAnchor(page, anchor)
		}
		return err
	})
	if errors.Is(err, errLagging) { // or it is another chain, with no operation from here on
		if l, failed := p.host.ledgersFrom(ctx, LedgerOf(anchor.Token), 1, nil); failed == nil && len(l) > 0 && l[0].contradicts(anchor) {
			err = anchorContradicted(anchor)
		}
	}
	return page, err
}

// chunk filters some records, joins them with their transactions, and makes
// them canonical, fingerprinted and classified. All the work that an operation
// needs is done here, side by side with other ranges and before any lock.
func (p *pager) chunk(ctx context.Context, served []record) (Chunk, error) {
	all := make([]commit.Item, len(served))
	records, items := make([]*record, 0, len(served)), make([]*commit.Item, 0, len(served))
	for i := range served {
		if r := &served[i]; !r.failed {
			r.fill(&all[i])
			records, items = append(records, r), append(items, &all[i])
		}
	}
	records, items, unwanted, err := p.filter(ctx, records, items)
	if err != nil {
		return Chunk{}, err
	}

	// An operation never commits without its transaction. One that names none is undecodable.
	joinable := slices.DeleteFunc(slices.Clone(records), func(r *record) bool {
		return r.invalid != nil || r.payload.Get("transaction_hash").Kind() != ledger.String
	})
	if err := p.fetchTransactions(ctx, joinable, len(served)); err != nil {
		return Chunk{}, err
	}
	for _, r := range joinable {
		p.of(r).attachTo(r.payload, r.token)
	}

	chunk := Chunk{Items: items, PassedOver: len(served) - len(items), Unwanted: unwanted}
	scratch := payloadBuffers.Get().(*[]byte)
	defer payloadBuffers.Put(scratch)
	for i, item := range items {
		p.Rules.Classify(item, records[i].payload)
		*scratch = records[i].payload.Append((*scratch)[:0])
		item.SetPayload(slices.Clone(*scratch))
		chunk.Size += item.Size()
	}
	return chunk, nil
}

var payloadBuffers = sync.Pool{New: func() any { return new([]byte) }}

// filter runs before the transactions are fetched, since few may be needed.
func (p *pager) filter(ctx context.Context, records []*record, items []*commit.Item) (_ []*record, _ []*commit.Item, unwanted []int64, err error) {
	if p.Rules.Filter.IsZero() && p.Only == nil {
		return records, items, nil, nil
	}
	payloads := make([]*ledger.Value, len(items))
	for i, item := range items {
		payloads[i] = records[i].payload
		if item.Type == "account_merge" { // any amount will do for the filter
			withAmount, amount := payloads[i].Clone(), ledger.NewObject()
			amount.Set("merge_amount", ledger.NewString("0"))
			withAmount.Set("transaction", amount)
			payloads[i] = &withAmount
		}
		p.Rules.Classify(item, payloads[i])
	}
	keeps, err := p.Rules.Keeps(ctx, p.DB, items, payloads, p.Only)
	if err != nil {
		return nil, nil, nil, err
	}
	var keptRecords []*record
	var keptItems []*commit.Item
	for i, item := range items {
		if keeps[i] {
			kept := *item // lets go of the page's other items
			keptRecords, keptItems = append(keptRecords, records[i]), append(keptItems, &kept)
		} else {
			unwanted = append(unwanted, item.PagingToken)
		}
	}
	return keptRecords, keptItems, unwanted, nil
}
