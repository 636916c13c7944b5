package runner

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/store/lease"
	"github.com/tidemark/tidemark/internal/streams"
)

// checkResult is what one check of the database and the sources has found.
type checkResult struct {
	of    map[*candidate]eligibility
	fatal error // the database is newer than this build
}

func (a checkResult) apply() error {
	for c, found := range a.of {
		c.eligibility = found
	}
	return a.fatal
}

func (r *Runner) requestCheck() {
	select {
	case r.checkRequests <- struct{}{}:
	default:
	}
}

// watchEligibility checks, periodically and on request, whether this process could lead the streams that it is not
// running, or on which it has stalled.
func (sup *supervisor) watchEligibility(ctx context.Context, results chan<- checkResult) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-sup.checkRequests:
		case <-time.After(sup.StallAfter / 3):
		}
		a, err := sup.checkEligibility(ctx)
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

func (sup *supervisor) checkEligibility(ctx context.Context) (checkResult, error) {
	a := checkResult{of: map[*candidate]eligibility{}}
	query, cancel := context.WithTimeout(ctx, lease.Term)
	defer cancel()
	if _, err := sup.schemaVersion(query); err != nil {
		return a, err
	}
	all, err := commit.ReadStored(query, sup.DB.DB)
	if err != nil {
		return a, err
	}

	probes := prober{}
	answers := map[*candidate][]*probe{}
	for _, c := range sup.candidates {
		if c.Name != streams.Pushed && c.active.Load() && c.monitor.report().State != Stalled {
			continue
		}
		found := eligibility{checked: true, refusal: c.checkCanLead(query, all[c.Name])}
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

// checkCanLead returns why this process could not lead the stream, or nil if it could. For a stream that is not in
// the database, stored is the zero value.
func (s *stream) checkCanLead(ctx context.Context, stored commit.Stored) error {
	superseded, err := s.Process.Superseded(ctx, s.DB.DB, s.Rules, stored)
	if err != nil || superseded || stored.Stream == "" { // if superseded, it would lead under the stored definition
		return err
	}
	return s.checkTakeover(ctx, stored)
}
