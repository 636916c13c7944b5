package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/store/lease"
	"github.com/tidemark/tidemark/internal/streams"
)

// candidate is a stream that this process runs whenever it leads it. Only the
// supervisor's goroutine uses the fields that are not atomic.
type candidate struct {
	*session
	definition string
	stop       context.CancelFunc // nil unless it is running
	active     atomic.Bool        // whether it is running
	halt       error
	restUntil  time.Time // a halted stream is tried again, in case an operator has acted

	fitness
}

// fitness is how this process would fare with a stream, as of the last assessment.
type fitness struct {
	assessed    bool
	refusal     error  // why it could not take the stream over
	tip         uint32 // the newest ledger that its endpoints have
	unreachable error  // why none of them answered
}

// isSuperseded reports whether a newer configuration has taken a stream from this
// process. That ends no run: a supervisor would start the process again, and a
// new process may store its old definition.
func isSuperseded(err error) bool { return errors.Is(err, commit.ErrSuperseded) }

func (c *candidate) resting() bool { return time.Now().Before(c.restUntil) }

func (c *candidate) mayLead() bool { return !c.resting() && !isSuperseded(c.refusal) }

// bid offers to lead the stream. A process that would refuse it offers no tip, so
// it gets the stream only if no other can have it, and then ends with the reason.
func (c *candidate) bid() lease.Bid {
	bid := lease.Bid{Definition: c.definition, Pushed: c.Name == streams.Pushed}
	if c.refusal == nil && !bid.Pushed {
		bid.Tip = c.tip
	}
	if c.stop != nil {
		report := c.monitor.report()
		bid.Report, bid.Stalled = report.encode(), report.State == Stalled && c.assessed
		if !bid.Stalled {
			bid.Tip = report.Tip
		}
	}
	return bid
}

// noteProgress forgets the last assessment of a stream that is running well, so that
// a later stall is judged by a fresh one.
//
// The pushed stream runs without committing, so only an assessment can show that
// it would refuse every push.
func (c *candidate) noteProgress() {
	if c.Name == streams.Pushed && c.refusal != nil {
		c.monitor.halt(c.refusal)
	} else if c.Name == streams.Pushed && c.monitor.halted() {
		c.monitor.CaughtUp()
	}
	if c.monitor.report().State != Stalled {
		c.assessed = false
	} else if !c.assessed {
		c.runner.askToReassess()
	}
}

// standBy shows the state of a stream that is not running. A standby is ready
// only if it could take over.
func (c *candidate) standBy() {
	if c.resting() {
		return
	}
	c.halt = nil
	switch {
	case c.refusal != nil:
		c.monitor.halt(c.refusal)
	case !c.assessed:
		c.runner.askToReassess()
	case c.unreachable != nil:
		c.monitor.locked(func() {
			c.monitor.enter(Stalled, "this standby cannot reach Horizon: "+streams.Describe(c.unreachable))
		})
	default:
		c.monitor.standBy()
	}
}
