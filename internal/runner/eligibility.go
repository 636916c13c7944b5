package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/store/lease"
	"github.com/tidemark/tidemark/internal/streams"
)

// assessment is what one look at the database and at Horizon has found.
type assessment struct {
	of    map[*candidate]fitness
	fatal error // the database is newer than this build
}

func (a assessment) apply() error {
	for c, found := range a.of {
		c.fitness = found
	}
	return a.fatal
}

func (r *Runner) askToReassess() {
	select {
	case r.reassess <- struct{}{}:
	default:
	}
}

// assessAll finds out, now and then and when it is asked to, whether this
// process could take over the streams that it does not run or is stalled on.
func (v *supervisor) assessAll(ctx context.Context, results chan<- assessment) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.reassess:
		case <-time.After(v.StallAfter / 3):
		}
		a, err := v.assess(ctx)
		if fault.IsHalt(err) {
			a.fatal = err
		}
		if err == nil || a.fatal != nil { // the heartbeat reports a database that is away
			select {
			case results <- a:
			case <-ctx.Done():
			}
		}
		_ = retry.Sleep(ctx, lease.Interval/2) // the loop sees the end of ctx
	}
}

func (v *supervisor) assess(ctx context.Context) (assessment, error) {
	a := assessment{of: map[*candidate]fitness{}}
	query, cancel := context.WithTimeout(ctx, lease.Term)
	defer cancel()
	if _, err := v.schemaVersion(query); err != nil {
		return a, err
	}
	all, err := commit.ReadStored(query, v.DB.DB)
	if err != nil {
		return a, err
	}

	probes := prober{}
	answers := map[*candidate][]*probe{}
	for _, c := range v.candidates {
		if c.Name != streams.Pushed && c.active.Load() && c.monitor.report().State != Stalled {
			continue
		}
		found := fitness{assessed: true, refusal: c.checkStanding(query, all[c.Name])}
		if found.refusal != nil && !retry.IsPermanent(found.refusal) {
			return a, found.refusal
		}
		a.of[c] = found
		answers[c] = probes.of(c.stream, all[c.Name].Network)
	}

	probes.run(ctx)
	for c, found := range a.of {
		found.tip, found.unreachable = newestOf(answers[c])
		a.of[c] = found
	}
	return a, nil
}

// checkStanding returns why this process could not lead the stream, if it could not.
// A stream that is not in the database has the zero Stored.
func (s *stream) checkStanding(ctx context.Context, stored commit.Stored) error {
	superseded, err := s.Process.Superseded(ctx, s.DB.DB, s.Rules, stored)
	if err != nil || superseded || stored.Stream == "" { // if superseded, it would lead under the stored definition
		return err
	}
	return s.checkTakeover(ctx, stored)
}

// prober asks each endpoint for its newest ledger once, however many streams list it.
type prober map[probeKey]*probe

type probeKey struct {
	host    source.Source
	network string
}

type probe struct {
	probeKey
	tip uint32
	err error
}

// of returns the probes of a stream's endpoints, which have no result yet.
func (p prober) of(s *stream, boundNetwork string) (probes []*probe) {
	network := s.Network
	if network == "" {
		network = boundNetwork
	}
	for _, host := range s.Sources {
		key := probeKey{host, network}
		if p[key] == nil {
			p[key] = &probe{probeKey: key}
		}
		probes = append(probes, p[key])
	}
	return probes
}

func (p prober) run(ctx context.Context) {
	const tries = 4
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Second, errors.New("no answer in time"))
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	for _, one := range p {
		asking.Go(func() {
			delays := retry.NewBackoff(50*time.Millisecond, time.Second)
			for try := 1; ; try++ {
				var root source.Root
				if root, one.err = one.host.Root(ctx, one.network); one.err == nil {
					one.tip = root.Latest
				}
				if one.err == nil || try == tries || delays.Wait(ctx) != nil {
					return
				}
			}
		})
	}
}

// newestOf returns the newest ledger that some probes found, or else why the first failed.
func newestOf(probes []*probe) (tip uint32, err error) {
	for _, p := range probes {
		tip = max(tip, p.tip)
	}
	if tip == 0 && len(probes) > 0 {
		err = fmt.Errorf("%s: %w", probes[0].host.Name(), probes[0].err)
	}
	return tip, err
}
