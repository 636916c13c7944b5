package listener

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
func (s State) Ready() bool { return s == Live || s == CatchingUp || s == Standby }

// Report is what the process that runs a stream knows of it.
type Report struct {
	State    State  `json:"state"`
	Problem  string `json:"problem,omitzero"`
	Endpoint string `json:"endpoint,omitzero"`

	From    uint32 `json:"fromLedger,omitzero"` // where reading began
	Reached uint32 `json:"reachedLedger,omitzero"`
	Tip     uint32 `json:"tipLedger,omitzero"`
	Target  uint32 `json:"targetLedger,omitzero"` // the tip, or the end of the run

	Rate        float64 `json:"operationsPerSecond"`
	SecondsLeft float64 `json:"secondsLeft,omitzero"` // -1 if it is not gaining
	LimitedBy   string  `json:"limitedBy,omitzero"`   // rate limit, postgres or horizon
	Outcomes    Tally   `json:"outcomes"`             // since the run began
}

func (r Report) encode() jsontext.Value {
	encoded, _ := json.Marshal(r) // fails only for text that is not UTF-8, which is escaped
	return encoded
}
