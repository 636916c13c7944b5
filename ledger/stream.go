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

// Record is an event as the ledger holds it.
type Record struct {
	Event
	Status       Outcome // Applied, Quarantined or Discarded
	FeedPosition int64
	RecordedAt   time.Time
}

// Gap is a part of the chain that a stream skipped on an operator's word: the
// tokens above After, up to and with Through.
type Gap struct {
	After      int64     `json:"after,string"`
	Through    int64     `json:"through,string"`
	Reason     string    `json:"reason"`
	AcceptedAt time.Time `json:"acceptedAt"`
}

// Tally counts outcomes.
type Tally struct {
	Applied     int64 `json:"applied"`
	Duplicate   int64 `json:"duplicate"`
	Quarantined int64 `json:"quarantined"`
	Conflict    int64 `json:"conflict"`
	Stale       int64 `json:"stale"`
	Invalid     int64 `json:"invalid"`
	PassedOver  int64 `json:"passedOver"`
}

// Total is the number of deliveries.
func (t Tally) Total() int64 {
	return t.Applied + t.Duplicate + t.Quarantined + t.Conflict + t.Stale + t.Invalid + t.PassedOver
}
