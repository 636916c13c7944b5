package quarantine

import (
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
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

// States lists every state, and Unresolved those of an event that still waits.
var (
	States     = []State{Pending, Evicted, Exhausted, Superseded, Replayed, Discarded}
	Unresolved = States[:3:3]
)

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

const selectEntries = `
	select id, stream_name, operation_id, paging_token, type, contract_id, order_key, reason, detail, state, attempts,
	       blocked_by, backfilled, created_at, resolved_at
	from tidemark.event_quarantine q `

func collectEntries(rows pgx.Rows) (entries []Entry, err error) {
	var e Entry
	fields := []any{&e.ID, &e.Stream, &e.OperationID, &e.PagingToken, &e.Type, (*zeronull.Text)(&e.ContractID), &e.Key,
		(*string)(&e.Reason), &e.Detail, (*string)(&e.State), &e.Attempts, (*zeronull.Int8)(&e.BlockedBy), &e.Backfilled,
		&e.CreatedAt, (*zeronull.Timestamptz)(&e.ResolvedAt)}
	_, err = pgx.ForEachRow(rows, fields, func() error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// Limits bounds a stream's quarantine. Zero fields take their defaults.
type Limits struct {
	Capacity    int           // pending entries before the oldest are evicted; 10,000
	MaxAttempts int           // failed replays before an entry is exhausted; 5
	Retention   time.Duration // how long resolved entries are kept; 30 days
}

// IDs returns the entries' ids.
func IDs(entries []Entry) []int64 {
	ids := make([]int64, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return ids
}

// OperationIDs returns the ids of the entries' events.
func OperationIDs(entries []Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.OperationID
	}
	return ids
}

// ParseStates reads a list such as "pending,evicted", or "unresolved" or "all".
// [Filter.Validate] refuses a name that is no state.
func ParseStates(list string) (states []State) {
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' }) {
		switch name {
		case "all":
			states = append(states, States...)
		case "unresolved":
			states = append(states, Unresolved...)
		default:
			states = append(states, State(name))
		}
	}
	return states
}
