package listener

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/lease"
)

// candidate is a stream that this process runs whenever it holds the lease.
type candidate struct {
	*session
	definition string
	stop       context.CancelFunc // nil unless it is running
	halt       error
	restUntil  time.Time // a halted stream is tried again, in case an operator has acted
}

type ending struct {
	*candidate
	err error
}

// lead seeks the streams' leases, and starts and stops them as it wins and loses.
// While the database cannot be reached, nothing changes.
func (l *Listener) lead(ctx context.Context, sessions []*session) error {
	elector := &lease.Elector{DB: l.db, Holder: l.holder}
	candidates := make([]*candidate, len(sessions))
	for i, s := range sessions {
		candidates[i] = &candidate{session: s, definition: s.rules.Definition().Digest()}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer func() {
		cancel()
		running.Wait()
		l.heartbeat.Store(0)
		l.resign(ctx, elector, candidates...)
	}()

	ended := make(chan ending, len(candidates))
	ticks := time.NewTicker(lease.Interval)
	defer ticks.Stop()
	var failing bool
	for {
		l.heartbeat.Store(time.Now().UnixNano())
		leads, err := l.seek(ctx, elector, candidates)
		if err != nil && !failing && ctx.Err() == nil {
			l.log.Warn().Err(err).Msg("leases cannot be renewed; retrying")
		}
		failing = err != nil
		for _, c := range candidates {
			switch {
			case leads == nil || time.Now().Before(c.restUntil):
			case leads[c.Name] && c.stop == nil:
				c.log.Info().Str("replica", l.holder).Msg("leading")
				work, stop := context.WithCancel(ctx)
				c.stop = stop
				running.Go(func() { ended <- ending{c, c.run(work)} })
			case !leads[c.Name] && c.stop != nil:
				c.stop()
			case !leads[c.Name]:
				c.halt = nil
				c.monitor.standBy()
			}
		}

		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		case end := <-ended:
			end.stop()
			if end.stop = nil; fault.IsUsage(end.err) {
				return end.err
			}
			if fault.IsHalt(end.err) {
				end.halt, end.restUntil = fmt.Errorf("stream %s: %w", end.Name, end.err), time.Now().Add(l.config.StallAfter)
				end.monitor.halt(end.err)
				l.resign(ctx, elector, end.candidate)
			}
			if err := nothingLeft(candidates); err != nil {
				return err
			}
		}
	}
}

func (l *Listener) seek(ctx context.Context, elector *lease.Elector, candidates []*candidate) (map[string]bool, error) {
	var bids []lease.Bid
	for _, c := range candidates {
		if !time.Now().Before(c.restUntil) {
			bids = append(bids, lease.Bid{Stream: c.Name, Definition: c.definition, Report: c.monitor.report().encode()})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lease.Term)
	defer cancel()
	return elector.Seek(ctx, bids)
}

// resign lets a standby take over at once. If it fails, the leases lapse.
func (l *Listener) resign(ctx context.Context, elector *lease.Elector, candidates ...*candidate) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	for _, c := range candidates {
		if err := elector.Resign(ctx, c.Name, c.monitor.report().encode()); err != nil {
			c.log.Debug().Err(err).Msg("the lease was not given back")
		}
	}
}

// nothingLeft returns the halts if no Horizon stream is left, or, where there
// is none, if the pushed stream has halted.
func nothingLeft(candidates []*candidate) error {
	var halts []error
	for _, c := range candidates {
		switch {
		case c.halt != nil && !c.monitor.halted():
			return nil // it was tried again, and has got going
		case c.halt != nil:
			halts = append(halts, c.halt)
		case c.Name != PushedStream || len(candidates) == 1:
			return nil
		}
	}
	return errors.Join(halts...)
}
