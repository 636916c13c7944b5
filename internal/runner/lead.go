package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/store/lease"
	"github.com/tidemark/tidemark/internal/streams"
)

// supervisor runs the streams that this process leads, and no others. While the
// database cannot be reached, nothing changes.
type supervisor struct {
	*Runner
	elector    lease.Elector
	candidates []*candidate
	running    sync.WaitGroup
	ended      chan ending
	beatAt     time.Time // when the heartbeat was last stored
	warnedAt   time.Time
}

type ending struct {
	*candidate
	err error
}

// lead supervises the streams until ctx ends, or none is left that could run.
func (r *Runner) lead(ctx context.Context, sessions []*session) error {
	v := &supervisor{
		Runner: r, elector: lease.Elector{DB: r.DB.DB, Holder: r.Process.Holder},
		ended: make(chan ending, len(sessions)), beatAt: time.Now(),
	}
	for _, s := range sessions {
		v.candidates = append(v.candidates, &candidate{session: s, definition: s.Rules.Definition().Digest()})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer v.leave(ctx)
	defer v.running.Wait()
	defer cancel()
	v.startRepair(ctx)
	assessed := make(chan assessment)
	v.running.Go(func() { v.assessAll(ctx, assessed) })

	ticks := time.NewTicker(lease.Interval)
	defer ticks.Stop()
	for {
		r.heartbeat.Store(time.Now().UnixNano())
		if leads, ok := v.seek(ctx); ok {
			v.follow(ctx, leads)
		}
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		case a := <-assessed:
			err = a.apply()
		case end := <-v.ended:
			err = v.noteEnd(ctx, end)
		}
		if err != nil {
			return err
		}
	}
}

// startRepair fills in old rows after a migration. A small table is done before
// any stream starts, and a large one beside the streams.
func (v *supervisor) startRepair(ctx context.Context) {
	done := make(chan struct{})
	v.running.Go(func() {
		defer close(done)
		for err := v.repair(ctx); err != nil && ctx.Err() == nil; err = v.repair(ctx) {
			v.Logger.Warn().Err(err).Msg("the upgrade of old rows failed and will be retried")
			_ = retry.Sleep(ctx, 10*time.Second) // the loop sees the end of ctx
		}
	})
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}

// seek renews the heartbeat, and returns the streams that this process leads.
func (v *supervisor) seek(ctx context.Context) (leads map[string]bool, ok bool) {
	bids := map[string]lease.Bid{}
	for _, c := range v.candidates {
		if c.mayLead() {
			bids[c.Name] = c.bid()
		}
	}
	attempt, cancel := context.WithTimeout(ctx, lease.Term/2)
	defer cancel()
	leads, err := v.elector.Seek(attempt, bids)
	v.DB.ReconnectIfReadOnly(err)
	switch {
	case leads != nil:
		v.beatAt = time.Now()
		v.leaseProblem.Store(nil)
	case time.Since(v.beatAt) > lease.Term/2:
		problem := fmt.Errorf("leases cannot be renewed: %s", streams.Describe(err))
		v.leaseProblem.Store(&problem)
	}
	if err != nil && ctx.Err() == nil && time.Since(v.warnedAt) > 30*time.Second {
		v.warnedAt = time.Now()
		v.Logger.Warn().Err(err).Msg("leases cannot be renewed; retrying")
	}
	return leads, leads != nil
}

// follow starts and stops streams to match the leases.
func (v *supervisor) follow(ctx context.Context, leads map[string]bool) {
	for _, c := range v.candidates {
		switch wanted := leads[c.Name] && c.mayLead(); {
		case wanted && c.stop == nil:
			c.Log.Info().Str("replica", v.Process.Holder).Msg("leading")
			work, stop := context.WithCancel(ctx)
			c.stop = stop
			c.active.Store(true)
			v.running.Go(func() { v.ended <- ending{c, c.run(work)} })
		case wanted:
			c.noteProgress()
		case c.stop != nil:
			c.stop()
		case leads[c.Name]: // it was handed over just as this process withdrew its bid
			c.standBy()
			v.resign(ctx, c)
		default:
			c.standBy()
		}
	}
}

// noteEnd deals with a stream that has stopped running, and returns an error if
// that ends the whole run.
func (v *supervisor) noteEnd(ctx context.Context, end ending) error {
	end.stop()
	end.stop = nil
	end.active.Store(false)
	if !end.assessed { // until the next assessment, it is as fit as it was as a leader
		end.fitness = fitness{assessed: true, tip: end.monitor.report().Tip}
	}
	v.askToReassess()
	switch {
	case fault.IsUsage(end.err):
		return end.err
	case isSuperseded(end.err):
		end.refusal = end.err
		end.standBy()
	case fault.IsHalt(end.err):
		end.halt, end.restUntil = fmt.Errorf("stream %s: %w", end.Name, end.err), time.Now().Add(v.StallAfter)
		end.monitor.halt(end.err)
		v.resign(ctx, end.candidate)
	}
	return nothingLeft(v.candidates)
}

// resign lets a standby take over at once. If it fails, the next round tries again.
func (v *supervisor) resign(ctx context.Context, candidates ...*candidate) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	reports := map[string]jsontext.Value{}
	for _, c := range candidates {
		reports[c.Name] = c.monitor.report().encode()
	}
	if err := v.elector.Resign(ctx, reports); err != nil {
		v.Logger.Debug().Err(err).Msg("a lease was not given back")
	}
}

// leave gives up everything at the end of a run. If it fails, the heartbeat lapses.
func (v *supervisor) leave(ctx context.Context) {
	v.heartbeat.Store(0)
	v.leaseProblem.Store(nil)
	v.resign(ctx, v.candidates...)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := v.elector.Leave(ctx); err != nil {
		v.Logger.Debug().Err(err).Msg("the heartbeat was not ended")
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
		case c.Name != streams.Pushed || len(candidates) == 1:
			return nil
		}
	}
	return errors.Join(halts...)
}
