package horizon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/source"
)

// readAccount reads one account's own feed through a ledger. Such a feed jumps
// over ledgers by nature, so an empty or short page proves nothing. The stream
// moves only as far as a [feedHead] reaches, and only once it has every
// operation up to that head's newest.
func (p *hostSession) readAccount(ctx context.Context, last uint32, announced []ledgerInfo) error {
	if err := p.CheckNotPruned(); err != nil {
		return err
	}
	if announced == nil { // nothing joins the ledgers ahead to those that were read
		if err := p.verifyLedger(ctx, p.At); err != nil {
			return err
		}
	}
	end := min(chain.LastToken(last), p.Until)
	for {
		head, err := p.awaitFeedHead(ctx, last)
		if err != nil {
			return err
		}
		through := min(chain.LastToken(head.reached), end)
		if err := p.readFeed(ctx, min(head.newest, through)); err != nil {
			return err
		}
		if whole := chain.After(through).Ledger; whole > p.At.Ledger {
			l, err := p.ledgerToStopAt(ctx, whole, announced)
			if err != nil {
				return err
			}
			if err := p.Emit(source.Chunk{To: l.position()}); err != nil {
				return err
			}
		}
		if through == end {
			return nil
		}
	}
}

// awaitFeedHead returns a head that reaches past the stream. A host's idea of
// `now` trails its data for a moment, so one that lags gets a few seconds.
func (p *hostSession) awaitFeedHead(ctx context.Context, last uint32) (head feedHead, err error) {
	delays, deadline := retry.NewBackoff(100*time.Millisecond, time.Second), time.Now().Add(p.StallAfter/6)
	for {
		if head, err = p.checkedFeedHead(ctx); err != nil {
			return head, err
		}
		if head.doubtful() {
			if head, err = p.seekBetterHead(ctx, head, last); err != nil {
				return head, err
			}
		}
		switch {
		case head.reached > p.At.Ledger:
			return head, nil
		case time.Now().After(deadline):
			return head, fmt.Errorf("%w: the account's feed has only reached ledger %d", source.ErrLagging, head.reached)
		}
		if err := delays.Wait(ctx); err != nil {
			return head, err
		}
	}
}

// seekBetterHead asks again when a feed shows no operation, or a proxy has dropped
// the link that tells how far it reaches. An account without operations
// may be new, or idle for longer than Horizon keeps history; but the host may
// also lag, be pruned further than its neighbours, or have lost the account.
// While a read goes on, a later answer makes up for a wrong one, since the next
// page begins at the last operation. At the end of a range none will.
func (p *hostSession) seekBetterHead(ctx context.Context, head feedHead, last uint32) (_ feedHead, err error) {
	const answersAtTheEnd = 12
	more := 0
	if last == p.LastLedger() {
		more = answersAtTheEnd
	}
	if len(p.Sources) > 1 && (more > 0 || time.Since(p.othersAskedAt) > p.StallAfter/2) {
		p.CheckOtherSources(ctx) // each notes the newest operation that it has of the account
		p.othersAskedAt = time.Now()
		more = max(more, 1)
	}
	for ; more > 0 && head.doubtful() && err == nil; more-- {
		head, err = p.checkedFeedHead(ctx)
	}
	if head.reached == 0 {
		head.reached = last
	}
	return head, err
}

// readFeed emits the account's operations up to a token, where the feed is known
// to hold that operation or a later one.
func (p *hostSession) readFeed(ctx context.Context, through int64) error {
	pager := p.newPager(nil, nil)
	defer pager.close()
	for done := false; !done && p.At.Token < through; {
		var page []record
		if err := source.RetryRequest(ctx, func() (err error) { page, err = p.nextFeedPage(ctx, pager); return err }); err != nil {
			return err
		}
		done = page[len(page)-1].token >= through
		if page = slices.DeleteFunc(page, func(r record) bool { return r.token > through }); len(page) == 0 {
			break
		}
		anchor := page[len(page)-1].anchor()
		chunk, err := pager.chunk(ctx, page)
		if err != nil {
			return err
		}
		chunk.To = chain.After(anchor.Token)
		chunk.To.Anchor, p.anchorInFeed = anchor, anchor.Token
		if err := p.Emit(chunk); err != nil {
			return err
		}
	}
	return nil
}

// nextFeedPage returns a page that ends past the stream's last operation.
func (p *hostSession) nextFeedPage(ctx context.Context, pager *pager) ([]record, error) {
	anchor, after := p.At.Anchor, p.At.Token
	anchored := anchor.Token != 0 && anchor.Token == p.anchorInFeed && chain.LedgerOf(anchor.Token) >= p.Root.Oldest
	if anchored {
		after = anchor.Token - 1
	}
	query := pageQuery(after, pageLimit)
	query.Set("join", "transactions") // scattered transactions would each cost a request
	page, err := pager.fetchOperations(ctx, source.Request{Path: feedPath(p.Account), Query: query})
	if err != nil {
		return nil, err
	}
	if len(page) == 0 || page[len(page)-1].token <= p.At.Token {
		return nil, fmt.Errorf("%w: the account's feed does not move on from %d", source.ErrLagging, p.At.Token)
	}
	if !anchored {
		return page, p.confirmFeedStart(ctx, page)
	}
	i, err := findAnchor(page, anchor)
	if err != nil {
		_, pruned := p.stillKeeps(ctx, anchor.Token) // if it does not, the next try needs no anchor
		return nil, cmp.Or(pruned, err)
	}
	return slices.Delete(page, i, i+1), nil
}

// confirmFeedStart checks a page that no anchor ties to the stream. A host that
// is pruned further than its neighbours would leave out its first operations.
func (p *hostSession) confirmFeedStart(ctx context.Context, page []record) error {
	const answers = 2
	next := source.Request{Path: feedPath(p.Account), Query: pageQuery(p.At.Token, 1)}
	for range answers {
		first, err := fetchPage[located](ctx, p.host, next)
		if err != nil {
			return err
		}
		if len(first) > 0 && first[0].Token < page[0].token && page[0].token != 0 {
			return errors.New("two answers disagree on the account's next operation")
		}
	}
	if err := p.refreshRoot(ctx); err != nil { // the host may have pruned since it was last asked
		return err
	}
	return p.CheckNotPruned()
}

// ledgerToStopAt returns the ledger whose hash and close time the cursor will keep.
func (p *hostSession) ledgerToStopAt(ctx context.Context, sequence uint32, announced []ledgerInfo) (l ledgerInfo, err error) {
	if i := slices.IndexFunc(announced, func(l ledgerInfo) bool { return l.Sequence == sequence }); i >= 0 {
		return announced[i], nil
	}
	if err := source.RetryRequest(ctx, func() (err error) { l, err = p.host.oneLedger(ctx, sequence); return err }); err != nil {
		return l, err
	}
	return p.agreeOn(ctx, l)
}
