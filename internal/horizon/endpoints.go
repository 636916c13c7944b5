package horizon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

const (
	// farBehind is how many ledgers, about a minute's worth, an endpoint may trail
	// another before it is left. It is returned to when it trails by one at most,
	// so that a lag in between changes nothing.
	farBehind = 12
	// asideTimeout bounds a look at an endpoint that is not being read.
	asideTimeout = 5 * time.Second
)

// switchError ends a pass because another endpoint would serve better.
type switchError struct {
	to     *Host
	reason error // nil for the return to an endpoint that is listed earlier
}

func (e *switchError) Error() string { return "changing to the endpoint " + e.to.Name }

// looksCurrent reports whether, by this machine's clock, no endpoint can be far ahead.
func (r Root) looksCurrent() bool { return time.Since(r.LatestClosedAt).Abs() < time.Minute }

// farAheadOf also compares close times: a host that still serves the chain from
// before a reset has higher numbers, and is not ahead.
func (r Root) farAheadOf(other Root) bool {
	return r.Latest > other.Latest+farBehind && r.LatestClosedAt.After(other.LatestClosedAt)
}

// watchEndpoints runs beside a pass. It keeps the reported tip fresh during a long
// catch-up, and returns when the pass should give way to another endpoint.
func (p *pass) watchEndpoints(ctx context.Context, current Root) error {
	const ticksPerComparison = 3
	askedAt, began := time.Now(), p.emitted.Load()
	for tick := 1; retry.Sleep(ctx, min(p.StallAfter/6, 5*time.Second)) == nil; tick++ {
		compare := len(p.Hosts) > 1 && tick%ticksPerComparison == 0 && (p.host != p.Hosts[0] || !current.looksCurrent())
		if !compare && (p.following.Load() || time.Since(askedAt) < p.tipLifetime(current)) {
			continue
		}
		root, err := p.host.Root(ctx, p.Network)
		if err != nil {
			continue // the pass meets the same fault, and deals with it
		}
		current, askedAt = root, time.Now()
		if !p.following.Load() {
			p.reportTip(current.Latest)
		}
		if compare {
			if better := p.betterEndpoint(ctx, current, p.emitted.Load() != began); better != nil {
				return better
			}
		}
	}
	return nil
}

// tipLifetime is how long a tip will do. Under a rate limit each look at it slows
// the catch-up, so there the lag may be about a tenth too low.
func (p *pass) tipLifetime(tip Root) time.Duration {
	if !p.host.Throttled() {
		return 0
	}
	lag := int64(tip.Latest) - int64(p.emitted.Load().Ledger)
	return min(max(time.Duration(lag)*time.Second/2, 10*time.Second), time.Minute)
}

// betterEndpoint returns the first endpoint that can take over, and either is far
// ahead of the one being read, or is listed earlier and level with it.
//
// The second needs the pass to have progressed. The earlier endpoint may have failed
// on just the next ledger, and the stream would go back to it for ever.
func (p *pass) betterEndpoint(ctx context.Context, current Root, progressed bool) *switchError {
	for i, host := range p.Hosts {
		preferred := progressed && i < slices.Index(p.Hosts, p.host)
		if host == p.host || !preferred && current.looksCurrent() {
			continue
		}
		root, err := host.rootAside(ctx, p.Network)
		better := &switchError{to: host}
		switch {
		case err != nil:
			continue
		case preferred && root.Latest+1 >= current.Latest:
		case root.farAheadOf(current):
			better.reason = fmt.Errorf("%s: %w: its newest ledger is %d, and that of %s is %d",
				p.host.Name, errLagging, current.Latest, host.Name, root.Latest)
		default:
			continue
		}
		if p.tryHost(ctx, host, *p.emitted.Load()) == nil {
			return better
		}
	}
	return nil
}

// tryHost checks that an endpoint could go on from a position, without reading from it.
func (r *Reader) tryHost(ctx context.Context, host *Host, at ledger.Position) error {
	ctx, cancel := context.WithTimeout(ctx, 2*asideTimeout)
	defer cancel()
	trial := &pass{Reader: r, host: host, at: &at, trial: true}
	if err := trial.vet(ctx); err != nil {
		return err
	}
	var feedErr error
	if r.Rules.Account != "" {
		_, feedErr = trial.checkedFeedHead(ctx)
	}
	return errors.Join(feedErr, trial.checkNotPruned())
}

func (h *Host) rootAside(ctx context.Context, network string) (Root, error) {
	ctx, cancel := context.WithTimeout(ctx, asideTimeout)
	defer cancel()
	return h.Root(ctx, network)
}
