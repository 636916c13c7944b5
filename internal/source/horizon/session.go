// Package horizon is the transport that reads operations from Horizon.
//
// Horizon skips pruned history, holes and resets without an error, and hosts behind one address lag each other. So this
// package first learns from /ledgers which ledgers exist and which hold operations. It then asks for those operations,
// and ties each page to the one before by an operation that both must have: the anchor. Catching up and following the
// newest ledger are the same code, fed by pages of ledgers or by their event stream.
package horizon

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/source"
)

// Source is a Horizon endpoint. It implements [source.Source].
type Source struct{ *source.Host }

// hostSession is a stream's turn on one Horizon. It implements [source.Conn].
type hostSession struct {
	*source.Session
	host Source

	agedAnchor    int64     // an anchor that the host has pruned, though nothing after it
	anchorInFeed  int64     // an anchor that is known to be in the account's feed
	othersAskedAt time.Time // when the other endpoints were last asked for that feed
}

// Open implements [source.Source].
func (h Source) Open(ctx context.Context, session *source.Session) (source.Conn, error) {
	p := &hostSession{Session: session, host: h}
	return p, p.verifyHost(ctx)
}

// CheckHistory implements [source.Conn].
func (p *hostSession) CheckHistory(ctx context.Context) (err error) {
	if p.Account != "" {
		_, err = p.checkedFeedHead(ctx)
	}
	return errors.Join(err, p.CheckNotPruned())
}

// Fetch implements [source.Conn].
func (p *hostSession) Fetch(ctx context.Context, token int64) (source.Chunk, error) {
	pager := p.newPager(nil, nil)
	defer pager.close()
	page, err := pager.fetchAnchor(ctx, chain.Anchor{Token: token})
	if err != nil {
		return source.Chunk{}, err
	}
	return pager.chunk(ctx, page)
}

// Read implements [source.Conn]. It pages through the ledgers that the host has, and then follows the new ones.
func (p *hostSession) Read(ctx context.Context) error {
	reconnects := retry.NewBackoff(100*time.Millisecond, 4*time.Second)
	for {
		var finished bool
		var err error
		first, last := p.At.Ledger+1, min(p.Root.Latest, p.LastLedger())
		if first <= last {
			finished, err = p.readThrough(ctx, last, nil)
		} else {
			finished, err = p.follow(ctx, reconnects)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if finished || err != nil && !errors.Is(err, errUnlinked) {
			return err
		}
		if err := source.RetryRequest(ctx, func() error { return p.refreshRoot(ctx) }); err != nil {
			return err
		}
		if first > last {
			if err := p.CheckNotStalled(); err != nil {
				return err
			}
		}
	}
}

// readThrough reads up to a ledger, and reports whether that ends the read. If the
// ledgers were announced and join the last one read, they need not be asked for.
func (p *hostSession) readThrough(ctx context.Context, last uint32, announced []ledgerInfo) (finished bool, err error) {
	switch {
	case p.Account != "":
		err = p.readAccount(ctx, last, announced)
	case announced == nil:
		err = p.readLedgers(ctx, p.provedPages(last))
	default:
		err = p.readLedgers(ctx, func(context.Context) iter.Seq2[[]ledgerInfo, error] {
			return func(yield func([]ledgerInfo, error) bool) { yield(announced, nil) }
		})
	}
	return err == nil && last == p.LastLedger(), err
}

func (p *hostSession) resumeFrom() chain.Bookmark {
	from := p.At
	if from.Anchor.Token == p.agedAnchor {
		from.Anchor = chain.Anchor{}
	}
	return from
}
