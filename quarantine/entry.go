package quarantine

import (
	"slices"
	"time"
)

// State is where an entry is in its life.
type State string

// The states. An entry is unresolved in the first three.
const (
	Pending    State = "pending"
	Evicted    State = "evicted"    // pushed off the work list by newer entries
	Exhausted  State = "exhausted"  // replayed in vain too often
	Superseded State = "superseded" // replayed in vain; a newer entry took its place
	Replayed   State = "replayed"
	Discarded  State = "discarded"
)

// Unresolved lists the states of an event that still waits, for [Filter.States].
var Unresolved = []State{Pending, Evicted, Exhausted}

// Resolved reports whether nothing more can be done with an entry in this state.
func (s State) Resolved() bool { return !slices.Contains(Unresolved, s) }

// Entry is a row of event_quarantine.
type Entry struct {
	ID          int64     `json:"id,string"`
	Stream      string    `json:"stream"`
	OperationID string    `json:"operationId"`
	PagingToken int64     `json:"pagingToken,string"`
	Type        string    `json:"type"`
	ContractID  string    `json:"contractId,omitzero"`
	Key         string    `json:"-"`
	Reason      Reason    `json:"reason"`
	Detail      string    `json:"detail"`
	State       State     `json:"state"`
	Attempts    int       `json:"attempts"`
	BlockedBy   int64     `json:"blockedBy,string,omitzero"`
	Backfilled  bool      `json:"backfilled,omitzero"`
	CreatedAt   time.Time `json:"createdAt"` // when the event first came here
	ResolvedAt  time.Time `json:"resolvedAt,omitzero"`
}

// Limits bounds a stream's quarantine. Zero fields take their defaults.
type Limits struct {
	Capacity    int           // pending entries before the oldest are evicted; 10,000
	MaxAttempts int           // failed replays before an entry is exhausted; 5
	Retention   time.Duration // how long resolved entries are kept; 30 days
}

// Hold is an entry that holds others.
type Hold struct {
	BlockedBy   int64  `json:"blockedBy,string"`
	OperationID string `json:"operationId"`
	Reason      Reason `json:"reason"`
	Key         string `json:"key"`
	Held        int64  `json:"held"`
}
