package horizon

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// pass reads from one host, until the read ends or the host fails.
type pass struct {
	*Reader
	host    *Host
	at      *ledger.Position
	until   int64
	deliver func(Chunk) error
	trial   bool // the host is only being checked, so the observer hears nothing of it

	root       Root
	agedAnchor int64 // an anchor that the host has pruned, though nothing after it

	anchorInFeed  int64     // an anchor that is known to be in the account's feed
	othersAskedAt time.Time // when the other endpoints were last asked for that feed

	// These are shared with [pass.watchEndpoints].
	emitted   atomic.Pointer[ledger.Position] // a copy of at
	following atomic.Bool                     // it is waiting for the next announcement
	tipMu     sync.Mutex
	reported  uint32 // the newest tip that the observer has heard of
}

func (p *pass) lastLedger() uint32 { return LedgerOf(p.until - 1) }

func (p *pass) done() bool { return p.at.Token >= p.until || p.at.Ledger >= p.lastLedger() }

func (p *pass) run(ctx context.Context) error {
	if p.done() {
		return nil
	}
	if err := p.vet(ctx); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p.emitted.Store(new(*p.at))
	vetted := p.root
	watching.Go(func() { cancel(p.watchEndpoints(ctx, vetted)) })

	reconnects := retry.NewBackoff(100*time.Millisecond, 4*time.Second)
	for {
		var finished bool
		var err error
		first, last := p.at.Ledger+1, min(p.root.Latest, p.lastLedger())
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
		if err := insist(ctx, func() error { return p.refreshRoot(ctx) }); err != nil {
			return err
		}
		if still := time.Since(p.tips[p.host].since); first > last && still > p.StallAfter {
			return fmt.Errorf("the host has stalled: its newest ledger has been %d for %s", p.root.Latest, still.Round(time.Second))
		}
	}
}

// readThrough reads up to a ledger, and reports whether that ends the read. If the
// ledgers were announced and join the last one read, they need not be asked for.
func (p *pass) readThrough(ctx context.Context, last uint32, announced []ledgerInfo) (finished bool, err error) {
	switch {
	case p.Rules.Account != "":
		err = p.readAccount(ctx, last, announced)
	case announced == nil:
		err = p.readLedgers(ctx, p.provedPages(last))
	default:
		err = p.readLedgers(ctx, func(context.Context) iter.Seq2[[]ledgerInfo, error] {
			return func(yield func([]ledgerInfo, error) bool) { yield(announced, nil) }
		})
	}
	return err == nil && last == p.lastLedger(), err
}

func (p *pass) emit(chunk Chunk) error {
	chunk.After = p.at.Token
	p.at.Advance(chunk.To)
	p.emitted.Store(new(*p.at))
	chunk.To, chunk.More = *p.at, p.at.Ledger+1 < min(p.root.Latest, p.lastLedger())
	if err := p.deliver(chunk); err != nil {
		return retry.Permanent(err)
	}
	return nil
}

func (p *pass) resumeFrom() ledger.Position {
	from := *p.at
	if from.Anchor.Token == p.agedAnchor {
		from.Anchor = ledger.Anchor{}
	}
	return from
}

func (p *pass) sawTip(sequence uint32, closedAt time.Time) {
	if sequence >= p.root.Latest {
		p.root.Latest, p.root.LatestClosedAt = sequence, closedAt
	}
	if p.trial {
		return
	}
	if p.tips == nil {
		p.tips = map[*Host]tip{}
	}
	if sequence > p.tips[p.host].sequence {
		p.tips[p.host] = tip{sequence, time.Now()}
	}
	p.reportTip(sequence)
}

// reportTip tells the observer of the newest ledger that any of the host's answers has shown.
func (p *pass) reportTip(sequence uint32) {
	p.tipMu.Lock()
	defer p.tipMu.Unlock()
	p.reported = max(p.reported, sequence)
	p.Observer.Tip(p.host, p.reported)
}
