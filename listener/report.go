package listener

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/runner"
	"github.com/tidemark/tidemark/ledger"
)

// State is what a stream is doing.
type State string

// The states. A stream is ready while it is Live, CatchingUp or on Standby.
const (
	Starting   State = "starting"
	Standby    State = "standby" // another process leads it
	CatchingUp State = "catching-up"
	Live       State = "live"
	Waiting    State = "waiting" // for a watched account, or for its first ledger
	Stalled    State = "stalled" // it keeps trying
	Halted     State = "halted"  // it needs an operator
	Stopped    State = "stopped" // nobody leads it
	Retired    State = "retired"
	Unknown    State = "unknown" // the status was read from a hot standby
)

// Ready reports whether the state is a healthy one.
func (s State) Ready() bool { return runner.State(s).Ready() }

// Report is what the process that runs a stream knows of it.
type Report struct {
	State    State  `json:"state"`
	Problem  string `json:"problem,omitzero"`
	Endpoint string `json:"endpoint,omitzero"`

	From    uint32 `json:"fromLedger,omitzero"` // where reading began
	Reached uint32 `json:"reachedLedger,omitzero"`
	Tip     uint32 `json:"tipLedger,omitzero"`
	Target  uint32 `json:"targetLedger,omitzero"` // the tip, or the end of the run

	Rate        float64      `json:"operationsPerSecond"`
	SecondsLeft float64      `json:"secondsLeft,omitzero"` // -1 if it is not gaining
	LimitedBy   string       `json:"limitedBy,omitzero"`   // rate limit, postgres or horizon
	Outcomes    ledger.Tally `json:"outcomes"`             // since the run began
}

// Reports returns what this process knows of the streams that it is running, by name.
func (l *Listener) Reports() map[string]Report {
	reports := map[string]Report{}
	for name, r := range l.runner.Reports() {
		reports[name] = Report{
			State: State(r.State), Problem: r.Problem, Endpoint: r.Endpoint,
			From: r.From, Reached: r.Reached, Tip: r.Tip, Target: r.Target,
			Rate: r.Rate, SecondsLeft: r.SecondsLeft, LimitedBy: r.LimitedBy, Outcomes: r.Outcomes,
		}
	}
	return reports
}

// Alive reports whether the loop that supervises the streams is going round. An outage of Postgres or Horizon does not
// stop it, and a restart would not cure one.
func (l *Listener) Alive() bool { return l.runner.Alive() }

// Ready returns nil if the database answers and each running stream is healthy, and otherwise what is wrong, with an
// [*UnreadyError] for each stream.
func (l *Listener) Ready(ctx context.Context) error {
	unready, err := l.runner.Ready(ctx)
	problems := []error{err}
	for _, s := range unready {
		problems = append(problems, &UnreadyError{Stream: s.Stream, State: State(s.State), Problem: s.Problem})
	}
	return errors.Join(problems...)
}
