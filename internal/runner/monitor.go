package runner

import (
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/streams"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

const (
	// failureRun is how many events in a row may fail in a projection before the
	// projection, and not the events, looks broken.
	failureRun = 50
	// ledgerInterval is about how often the chain moves on.
	ledgerInterval = 5500 * time.Millisecond
)

// monitor follows a stream's health. Every ledger brings a commit, even an
// empty one, so a stream that has not committed for long has stalled, whatever
// the cause. So has one that commits, but stays far behind the clock.
type monitor struct {
	log        zerolog.Logger
	stallAfter time.Duration
	follows    bool // the chain; pushed events need not come

	mu         sync.Mutex
	now        Report
	host       source.Source
	lastLedger uint32
	fault      string // the last, since the last progress
	stuck      bool
	failures   int
	progressAt time.Time
	troubleAt  time.Time
	loggedAt   time.Time
	pace       pace
	delay      delay
}

// pace measures the speed of catching up over windows of a few seconds.
type pace struct {
	since            time.Time
	operations       int
	ledgers          uint32
	writing          time.Duration
	ledgersPerSecond float64
	writerBusy       bool
}

func (m *monitor) locked(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *monitor) begin() { m.locked(func() { m.now = Report{State: Starting} }) }

func (m *monitor) end() (tally ledger.Tally) {
	m.locked(func() { tally, m.now.State = m.now.Outcomes, "" })
	return tally
}

// enter changes the state and logs it.
func (m *monitor) enter(state State, problem string) {
	if m.now.State != state || m.now.Problem != problem {
		event := m.log.Info()
		if state == Halted {
			event = m.log.Error().Str("problem", problem)
		} else if problem != "" {
			event = m.log.Warn().Str("problem", problem)
		}
		event.Msg(string(state))
	}
	m.now.State, m.now.Problem = state, problem
}

func (m *monitor) takeOver() {
	m.locked(func() {
		m.delay = delay{}
		if m.progressAt, m.fault, m.stuck = time.Now(), "", false; m.now.State != Halted {
			m.now.State = Starting
		}
	})
}

func (m *monitor) standBy()            { m.locked(func() { m.enter(Standby, "") }) }
func (m *monitor) wait(problem string) { m.locked(func() { m.enter(Waiting, problem) }) }
func (m *monitor) halt(err error)      { m.locked(func() { m.enter(Halted, streams.Describe(err)) }) }
func (m *monitor) halted() bool        { return m.report().State == Halted }

func (m *monitor) readFrom(at chain.Bookmark, until int64) {
	m.locked(func() {
		m.now.From, m.now.Reached, m.lastLedger = at.Ledger, at.Ledger, chain.LedgerOf(until-1)
		m.pace = pace{since: time.Now()}
		if m.now.State == Waiting {
			m.now.State, m.now.Problem, m.progressAt, m.stuck = Starting, "", time.Now(), false
		}
	})
}

// Tip implements [source.Observer].
func (m *monitor) Tip(host source.Source, sequence uint32) {
	m.locked(func() {
		if m.host != nil && m.host != host {
			m.log.Info().Str("endpoint", host.Name()).Msg("reading from another endpoint")
		}
		m.host, m.now.Endpoint, m.now.Tip = host, host.Name(), sequence
	})
}

// CaughtUp implements [source.Observer].
func (m *monitor) CaughtUp() {
	m.locked(func() {
		if m.now.Reached >= m.now.Tip {
			m.stuck = m.stuck && time.Since(m.progressAt) > m.stallAfter
			m.enter(Live, "")
		}
	})
}

// Fault implements [source.Observer].
func (m *monitor) Fault(err error, stuck bool) {
	m.locked(func() {
		m.fault, m.stuck, m.troubleAt = streams.Describe(err), m.stuck || stuck, time.Now()
		m.log.Warn().Str("error", m.fault).Msg("retrying")
	})
}

func (m *monitor) commitFault(err error) { m.Fault(fmt.Errorf("commit: %w", err), true) }

// count notes a commit's outcomes.
func (m *monitor) count(results []commit.Result) {
	commit.Count(&m.now.Outcomes, results)
	for _, result := range results {
		if entry := result.Entry; entry != nil && entry.Reason == quarantine.ProjectionFailed {
			m.failures, m.troubleAt = m.failures+1, time.Now()
		} else if result.Outcome == ledger.Applied {
			m.failures = 0
		}
	}
	m.progressAt, m.fault, m.stuck = time.Now(), "", false
}

func (m *monitor) committed(chunk source.Chunk, results []commit.Result, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(results)
	m.now.Outcomes.PassedOver += int64(chunk.PassedOver)
	m.measure(len(chunk.Items)+chunk.PassedOver, chunk.To.Ledger-min(m.now.Reached, chunk.To.Ledger), took)
	m.now.Reached = chunk.To.Ledger
	m.delay.note(chunk.To)

	switch {
	case m.now.Reached+2 < min(m.now.Tip, m.lastLedger):
		if m.now.State != CatchingUp {
			m.loggedAt = m.progressAt
		}
		m.enter(CatchingUp, "")
	case m.now.Reached >= m.now.Tip || m.now.State != CatchingUp:
		m.enter(Live, "")
	}
	if time.Since(m.loggedAt) > 30*time.Second && m.now.State == CatchingUp {
		m.loggedAt = time.Now()
		m.log.Info().Uint32("ledger", m.now.Reached).Uint32("tip", m.now.Tip).Int("operations_per_second", int(m.now.Rate)).Msg("progress")
	}
}

func (m *monitor) measure(operations int, ledgers uint32, writing time.Duration) {
	p := &m.pace
	p.operations, p.ledgers, p.writing = p.operations+operations, p.ledgers+ledgers, p.writing+writing
	elapsed := time.Since(p.since)
	m.now.Rate, p.ledgersPerSecond = float64(p.operations)/elapsed.Seconds(), float64(p.ledgers)/elapsed.Seconds()
	p.writerBusy = p.writing > elapsed*4/5
	if elapsed > 30*time.Second { // the older half is forgotten
		p.since, p.operations, p.ledgers, p.writing = p.since.Add(elapsed/2), p.operations/2, p.ledgers/2, p.writing/2
	}
}

func (m *monitor) report() Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.now
	if r.Target = min(r.Tip, m.lastLedger); r.State == CatchingUp {
		r.SecondsLeft, r.LimitedBy = m.timeLeft(r.Target)
	}
	if r.State != Starting && r.State != CatchingUp && r.State != Live && (m.follows || r.State != Standby) {
		return r
	}
	switch still := time.Since(m.progressAt); {
	case !m.follows && time.Since(m.troubleAt) > m.stallAfter: // an unready replica may get no push to prove itself with
	case m.stuck:
		r.State, r.Problem = Stalled, m.fault
	case m.follows && !m.progressAt.IsZero() && still > m.stallAfter:
		r.State, r.Problem = Stalled, fmt.Sprintf("nothing has been committed for %s; the stream is at ledger %d and Horizon's newest is %d",
			still.Round(time.Second), r.Reached, r.Tip)
	case m.delay.lasts():
		r.State, r.Problem = Stalled, m.delay.String()
	case m.failures >= failureRun:
		r.State, r.Problem = Stalled, fmt.Sprintf("the last %d events failed in a projection; see %s", m.failures,
			fault.Either("Listener.Quarantine", "`tidemark quarantine list --cause PROJECTION_FAILED`"))
	}
	return r
}

func (m *monitor) timeLeft(target uint32) (seconds float64, limit string) {
	gain := m.pace.ledgersPerSecond
	if m.lastLedger > m.now.Tip {
		gain -= 1 / ledgerInterval.Seconds()
	}
	if seconds = -1; gain > 0 {
		seconds = float64(target-min(m.now.Reached, target)) / gain
	}
	switch {
	case m.host != nil && m.host.Throttled():
		return seconds, "rate limit"
	case m.pace.writerBusy:
		return seconds, "postgres"
	}
	return seconds, "horizon"
}
