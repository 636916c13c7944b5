package horizon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/ledger"
)

// vet establishes that the host is on the stream's chain and can go on from
// where the stream stands. Each request is retried by itself: retried together,
// they could meet the same hosts of a round-robin balancer every time.
func (p *pass) vet(ctx context.Context) error {
	err := insist(ctx, func() error {
		if err := p.refreshRoot(ctx); err != nil || p.root.Latest >= p.at.Ledger {
			return err
		}
		return fmt.Errorf("%w: its newest ledger is %d and the stream is at %d", errLagging, p.root.Latest, p.at.Ledger)
	})
	if err != nil {
		return err
	}
	// An archive need not have the witness, but must not contradict it.
	if err := p.recognise(ctx, p.Witness); err != nil && !isGap(err) {
		return err
	}
	return p.recognise(ctx, *p.at)
}

func isGap(err error) bool {
	broken, ok := errors.AsType[*Break](err)
	return ok && broken.Resume != 0
}

// refreshRoot tells a lagging host from a reset network, which both show an old
// ledger as their newest: only after a reset did that one close later.
func (p *pass) refreshRoot(ctx context.Context) error {
	root, err := p.host.Root(ctx, p.Network)
	if err != nil {
		return err
	}
	for _, at := range [...]ledger.Position{*p.at, p.Witness} {
		sequence, closedAt := at.Ledger, at.LedgerClosedAt
		if anchored := LedgerOf(at.Anchor.Token); anchored >= sequence {
			sequence, closedAt = anchored, at.Anchor.ClosedAt
		}
		if root.Latest < sequence && !closedAt.IsZero() && root.LatestClosedAt.After(closedAt) {
			return anotherChain("its newest ledger, %d, closed at %s, after the stream's ledger %d",
				root.Latest, root.LatestClosedAt.Format(time.RFC3339), sequence)
		}
	}
	p.root.Oldest = root.Oldest
	p.sawTip(root.Latest, root.LatestClosedAt)
	return nil
}

// recognise checks a position against the host, as far as the host has got.
func (p *pass) recognise(ctx context.Context, at ledger.Position) error {
	anchored := LedgerOf(at.Anchor.Token)
	if anchored == 0 || anchored > p.root.Latest || p.Rules.Account != "" && anchored < p.root.Oldest {
		return p.recogniseLedger(ctx, at)
	}
	pager := p.newPager(p.host, nil, nil)
	defer pager.close()
	page, missing := pager.fetchAnchor(ctx, at.Anchor)
	isOurs := func(r record) bool { return r.token == at.Anchor.Token && takesPart(p.Rules.Account, r.payload) }
	if missing == nil && p.Rules.Account != "" && slices.ContainsFunc(page, isOurs) {
		p.anchorInFeed = at.Anchor.Token
		p.noteInFeed(at.Anchor.Token)
	}
	switch {
	case missing == nil && at.LedgerHash == "": // only the anchor ties /ledgers to the stream's chain
		if err := p.checkLedger(ctx, anchored, ledgerInfo.checkHasOperations); err != nil {
			return err
		}
		return p.recogniseLedger(ctx, at)
	case missing == nil: // a chain may part from the stream's after the anchor
		return p.recogniseLedger(ctx, at)
	case !isGap(missing):
		return missing
	}

	// The host has passed the anchor without it. The anchor's ledger says why.
	next, err := p.ledgerFrom(ctx, anchored)
	switch {
	case err != nil:
		return err
	case next.contradicts(at.Anchor):
		return anchorContradicted(at.Anchor)
	case next.Sequence <= anchored:
		return missing
	case next.Sequence > at.Ledger || at.LedgerClosedAt.IsZero():
		return missingLedgers(min(at.Ledger+1, next.Sequence-1), next.Sequence-1)
	}
	// On a quiet chain the anchor can age out while nothing after it has.
	p.agedAnchor = at.Anchor.Token
	return p.recogniseLedger(ctx, at)
}

// ledgerFrom returns the host's first ledger from one on, or the zero value.
func (p *pass) ledgerFrom(ctx context.Context, sequence uint32) (first ledgerInfo, err error) {
	err = insist(ctx, func() error {
		ledgers, err := p.host.ledgersFrom(ctx, sequence, 1, nil)
		if len(ledgers) > 0 {
			first = ledgers[0]
		}
		return err
	})
	return first, err
}

// recogniseLedger compares the last ledger read with the host's, if the host has it.
func (p *pass) recogniseLedger(ctx context.Context, at ledger.Position) error {
	if at.LedgerClosedAt.IsZero() && at.LedgerHash == "" {
		return nil
	}
	return p.checkLedger(ctx, at.Ledger, func(l ledgerInfo) error { return l.checkAgainst(at) })
}

// checkLedger passes if the host lacks a ledger, or shows one that passes the check.
func (p *pass) checkLedger(ctx context.Context, sequence uint32, check func(ledgerInfo) error) error {
	var contradiction error
	return insist(ctx, func() error {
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
