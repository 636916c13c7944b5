package ledger

import "time"

// StreamKind says where a stream's events come from.
type StreamKind string

// The kinds of stream.
const (
	HorizonStream StreamKind = "horizon" // operations, in chain order
	PushedStream  StreamKind = "pushed"  // pushed events, in any order
	ClaimedStream StreamKind = "claimed" // a program's own calls of [Claim], in order
)

// Gap is a range of the chain that a stream has skipped, because an operator accepted the loss.
type Gap struct {
	After      int64     `json:"after,string"`   // the last paging token before the gap
	Through    int64     `json:"through,string"` // the last paging token in it
	Reason     string    `json:"reason"`         // the operator's reason
	AcceptedAt time.Time `json:"acceptedAt"`     // when it was skipped
}

// Tally counts deliveries by their [Outcome], and rejected ones by their cause.
type Tally struct {
	Applied     int64 `json:"applied"`     // new, and given to the projections
	Duplicate   int64 `json:"duplicate"`   // already stored
	Quarantined int64 `json:"quarantined"` // new, and put in quarantine
	Conflict    int64 `json:"conflict"`    // rejected with [CodeConflict]
	Stale       int64 `json:"stale"`       // rejected with [CodeStale]
	Invalid     int64 `json:"invalid"`     // rejected with [CodeInvalid]
	PassedOver  int64 `json:"passedOver"`  // not kept by the filter, or in pruned history
}

// Total is the number of deliveries.
func (t Tally) Total() int64 {
	return t.Applied + t.Duplicate + t.Quarantined + t.Conflict + t.Stale + t.Invalid + t.PassedOver
}
