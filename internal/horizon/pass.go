package horizon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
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

	root       Root
	busyLedger uint32 // one in which /operations has shown an operation
	agedAnchor int64  // an anchor that the host has pruned, though nothing after it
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
	if preferred := p.Hosts[:slices.Index(p.Hosts, p.host)]; len(preferred) > 0 {
		watching.Go(func() { cancel(p.awaitPreferred(ctx, preferred)) })
	}

	reconnects := retry.NewBackoff(100*time.Millisecond, 4*time.Second)
	for {
		var finished bool
		var err error
		first, last := p.at.Ledger+1, min(p.root.Latest, p.lastLedger())
		if first <= last {
			finished, err = p.readThrough(ctx, last, p.provedPages(last))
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

// readThrough reads up to a ledger, and reports whether that ends the read.
func (p *pass) readThrough(ctx context.Context, last uint32, ledgers ledgerSource) (finished bool, err error) {
	if p.Rules.Account != "" {
		err = p.readAccount(ctx, last)
	} else {
		err = p.readLedgers(ctx, ledgers)
	}
	return err == nil && last == p.lastLedger(), err
}

func (p *pass) emit(chunk Chunk) error {
	chunk.After = p.at.Token
	p.at.Advance(chunk.To)
	p.needed.Store(p.at.Ledger)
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
	if p.tips == nil {
		p.tips = map[*Host]tip{}
	}
	if sequence > p.tips[p.host].sequence {
		p.tips[p.host] = tip{sequence, time.Now()}
	}
	if sequence >= p.root.Latest {
		p.root.Latest, p.root.LatestClosedAt = sequence, closedAt
	}
	p.Observer.Tip(p.host, p.root.Latest)
}

// awaitPreferred returns when an endpoint that is listed earlier is current again.
func (r *Reader) awaitPreferred(ctx context.Context, preferred []*Host) error {
	for retry.Sleep(ctx, r.StallAfter/2) == nil {
		current, err := r.Hosts[len(preferred)].Root(ctx, r.Network)
		if err != nil {
			continue
		}
		for _, host := range preferred {
			if root, err := host.Root(ctx, r.Network); err == nil && root.Latest+1 >= current.Latest && root.Oldest <= r.needed.Load() {
				return errPreferred
			}
		}
	}
	return nil
}
