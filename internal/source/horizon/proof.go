package horizon

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

// checkLinks fails unless each ledger names the one before as its parent.
// An empty parent leaves the first ledger unchecked.
func checkLinks(parent string, ledgers []ledgerInfo) error {
	for _, l := range ledgers {
		if parent != "" && l.Previous != parent {
			return source.AnotherChain("its ledger %d follows the hash %.64q, and ledger %d was read with the hash %.64q",
				l.Sequence, l.Previous, l.Sequence-1, parent)
		}
		parent = l.Hash
	}
	return nil
}

// provedPages yields the ledgers from where the read stands to last, as far as
// they are proved to be the stream's chain. A ledger without operations moves the
// cursor on its own word, so nothing else would notice a page from another chain.
//
// A page must join the hash before it. It is then held back until a second answer
// names its last hash: the next page does, and for the last page a look-up. All
// those answers could come from one wrong cache, so /operations gets a say too.
func (p *hostSession) provedPages(last uint32) ledgerSource {
	first, parent := p.At.Ledger+1, p.At.LedgerHash
	return func(ctx context.Context) iter.Seq2[[]ledgerInfo, error] {
		return func(yield func([]ledgerInfo, error) bool) {
			var held []ledgerInfo
			busy, failure := p.nextBusyLedger(ctx, first)
			if failure != nil {
				yield(nil, failure)
				return
			}
			for page, err := range p.host.survey(ctx, first, last, p.Concurrency) {
				if failure = err; len(page) == 0 {
					break
				}
				if page, err = p.join(ctx, parent, page); err == nil {
					err = checkBusy(page, busy)
				}
				if err != nil {
					failure = err
					break
				}
				if !yield(held, nil) {
					return
				}
				held, parent = page, page[len(page)-1].Hash
			}
			// What lies before a break is still read, so that the stream halts at the break.
			if len(held) > 0 && (failure == nil || errors.As(failure, new(*source.Break))) {
				if err := p.confirm(ctx, held[len(held)-1]); err != nil {
					failure = err
				} else if !yield(held, nil) {
					return
				}
			}
			yield(nil, failure)
		}
	}
}

// join returns a run of ledgers that continues the parent's hash. If those given
// do not, it asks for them again. No hash is stored for a new stream, a backfill,
// a replay or the end of a gap; there two answers in a row must name the parent.
func (p *hostSession) join(ctx context.Context, parent string, ledgers []ledgerInfo) (_ []ledgerInfo, err error) {
	if parent == "" {
		first, err := p.agreeOn(ctx, ledgers[0])
		if err != nil {
			return nil, err
		}
		parent = first.Previous
	}
	if checkLinks(parent, ledgers) != nil {
		first, last := ledgers[0].Sequence, ledgers[len(ledgers)-1].Sequence
		if ledgers, err = p.host.ledgersBetween(ctx, parent, first, last, nil); err != nil {
			return nil, err
		}
	}
	return ledgers, nil
}

// agreeOn asks for a ledger again until two answers in a row show the same one.
func (p *hostSession) agreeOn(ctx context.Context, l ledgerInfo) (ledgerInfo, error) {
	err := source.RetryRequest(ctx, func() error {
		again, err := p.host.oneLedger(ctx, l.Sequence)
		if err != nil {
			return err
		}
		before := l
		l = again
		return checkSame(before, again)
	})
	return l, err
}

// nextBusyLedger returns the first ledger from one on in which /operations shows an operation, or zero.
func (p *hostSession) nextBusyLedger(ctx context.Context, from uint32) (busy uint32, err error) {
	pager := p.newPager(nil, nil)
	defer pager.close()
	err = source.RetryRequest(ctx, func() error {
		page, err := pager.fetchOperations(ctx, source.Request{Path: "/operations", Query: pageQuery(chain.FirstToken(from), 1)})
		if err == nil && len(page) > 0 && !page[0].failed {
			busy = chain.LedgerOf(page[0].token)
		}
		return err
	})
	return busy, err
}

// checkBusy fails if some ledgers show as empty one that has an operation.
func checkBusy(ledgers []ledgerInfo, busy uint32) error {
	if i := slices.IndexFunc(ledgers, func(l ledgerInfo) bool { return l.Sequence == busy }); i >= 0 {
		return ledgers[i].checkHasOperations()
	}
	return nil
}

// confirm asks for a ledger again, and fails unless the host shows the same one.
func (p *hostSession) confirm(ctx context.Context, l ledgerInfo) error {
	return source.RetryRequest(ctx, func() error {
		again, err := p.host.oneLedger(ctx, l.Sequence)
		if err != nil {
			return err
		}
		return checkSame(l, again)
	})
}

func checkSame(before, now ledgerInfo) error { return now.checkAgainst(before.position()) }

// position is that of a stream that has read this ledger whole.
func (l ledgerInfo) position() chain.Bookmark {
	return chain.Bookmark{Ledger: l.Sequence, LedgerClosedAt: l.ClosedAt, LedgerHash: l.Hash}
}

// checkAgainst fails if this is a position's last ledger, and differs from what the position knows of it.
func (l ledgerInfo) checkAgainst(at chain.Bookmark) error {
	switch {
	case l.Sequence != at.Ledger:
	case !at.LedgerClosedAt.IsZero() && !l.ClosedAt.Equal(at.LedgerClosedAt):
		return source.AnotherChain("its ledger %d closed at %s, and the one that was read before at %s",
			l.Sequence, l.ClosedAt.Format(time.RFC3339), at.LedgerClosedAt.UTC().Format(time.RFC3339))
	case at.LedgerHash != "" && l.Hash != at.LedgerHash:
		return source.AnotherChain("its ledger %d has the hash %.64q, and the one that was read before %.64q",
			l.Sequence, l.Hash, at.LedgerHash)
	}
	return nil
}

// checkHasOperations is for a ledger of which /operations has served an operation.
func (l ledgerInfo) checkHasOperations() error {
	if *l.Operations == 0 {
		return source.AnotherChain("/ledgers shows ledger %d empty, and /operations serves an operation of it", l.Sequence)
	}
	return nil
}
