package horizon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/internal/source"
)

// verifyHost establishes that the host is on the stream's chain and can go on from
// where the stream stands. Each request is retried by itself: retried together,
// they could meet the same hosts of a round-robin balancer every time.
func (p *hostSession) verifyHost(ctx context.Context) error {
	err := source.RetryRequest(ctx, func() error {
		if err := p.refreshRoot(ctx); err != nil || p.Root.Latest >= p.At.Ledger {
			return err
		}
		return fmt.Errorf("%w: its newest ledger is %d and the stream is at %d", source.ErrLagging, p.Root.Latest, p.At.Ledger)
	})
	if err != nil {
		return err
	}
	// An archive need not have the witness, but must not contradict it.
	if err := p.verifyBookmark(ctx, p.StoredBookmark); err != nil && !isGap(err) {
		return err
	}
	return p.verifyBookmark(ctx, p.At)
}

func isGap(err error) bool {
	broken, ok := errors.AsType[*source.Break](err)
	return ok && broken.Resume != 0
}

// refreshRoot tells a lagging host from a reset network, which both show an old
// ledger as their newest: only after a reset did that one close later.
func (p *hostSession) refreshRoot(ctx context.Context) error {
	root, err := p.host.Root(ctx, p.Network)
	if err != nil {
		return err
	}
	for _, at := range [...]chain.Bookmark{p.At, p.StoredBookmark} {
		sequence, closedAt := at.Ledger, at.LedgerClosedAt
		if anchored := chain.LedgerOf(at.Anchor.Token); anchored >= sequence {
			sequence, closedAt = anchored, at.Anchor.ClosedAt
		}
		if root.Latest < sequence && !closedAt.IsZero() && root.LatestClosedAt.After(closedAt) {
			return source.AnotherChain("its newest ledger, %d, closed at %s, after the stream's ledger %d",
				root.Latest, root.LatestClosedAt.Format(time.RFC3339), sequence)
		}
	}
	p.Root.Oldest = root.Oldest
	p.SawTip(root.Latest, root.LatestClosedAt)
	return nil
}

// verifyBookmark checks a position against the host, as far as the host has got.
func (p *hostSession) verifyBookmark(ctx context.Context, at chain.Bookmark) error {
	anchored := chain.LedgerOf(at.Anchor.Token)
	if anchored == 0 || anchored > p.Root.Latest || p.Account != "" && anchored < p.Root.Oldest {
		return p.verifyLedger(ctx, at)
	}
	pager := p.newPager(nil, nil)
	defer pager.close()
	page, missing := pager.fetchAnchor(ctx, at.Anchor)
	isOurs := func(r record) bool { return r.token == at.Anchor.Token && operation.InFeedOf(p.Account, r.payload) }
	if missing == nil && p.Account != "" && slices.ContainsFunc(page, isOurs) {
		p.anchorInFeed = at.Anchor.Token
		p.NoteAccountOperation(at.Anchor.Token)
	}
	switch {
	case missing == nil && at.LedgerHash == "": // only the anchor ties /ledgers to the stream's chain
		if err := p.checkLedger(ctx, anchored, ledgerInfo.checkHasOperations); err != nil {
			return err
		}
		return p.verifyLedger(ctx, at)
	case missing == nil: // a chain may part from the stream's after the anchor
		return p.verifyLedger(ctx, at)
	case !isGap(missing):
		return missing
	}

	// The host has passed the anchor without it. The anchor's ledger says why.
	next, err := p.ledgerFrom(ctx, anchored)
	switch {
	case err != nil:
		return err
	case next.contradicts(at.Anchor):
		return source.AnchorContradicted(at.Anchor)
	case next.Sequence <= anchored:
		return missing
	case next.Sequence > at.Ledger || at.LedgerClosedAt.IsZero():
		return source.MissingLedgers(min(at.Ledger+1, next.Sequence-1), next.Sequence-1)
	}
	// On a quiet chain the anchor can age out while nothing after it has.
	p.agedAnchor = at.Anchor.Token
	return p.verifyLedger(ctx, at)
}

// ledgerFrom returns the host's first ledger from one on, or the zero value.
func (p *hostSession) ledgerFrom(ctx context.Context, sequence uint32) (first ledgerInfo, err error) {
	err = source.RetryRequest(ctx, func() error {
		ledgers, err := p.host.ledgersFrom(ctx, sequence, 1, nil)
		if len(ledgers) > 0 {
			first = ledgers[0]
		}
		return err
	})
	return first, err
}

// verifyLedger compares the last ledger read with the host's, if the host has it.
func (p *hostSession) verifyLedger(ctx context.Context, at chain.Bookmark) error {
	if at.LedgerClosedAt.IsZero() && at.LedgerHash == "" {
		return nil
	}
	return p.checkLedger(ctx, at.Ledger, func(l ledgerInfo) error { return l.checkAgainst(at) })
}

// checkLedger passes if the host lacks a ledger, or shows one that passes the check.
func (p *hostSession) checkLedger(ctx context.Context, sequence uint32, check func(ledgerInfo) error) error {
	var contradiction error
	return source.RetryRequest(ctx, func() error {
		ledgers, err := p.host.ledgersFrom(ctx, sequence, 1, nil)
		if err != nil {
			return err
		}
		if len(ledgers) > 0 && ledgers[0].Sequence == sequence { // an answer without it clears no contradiction
			contradiction = check(ledgers[0])
		}
		return contradiction
	})
}
