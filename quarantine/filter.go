package quarantine

import "time"

// Filter selects the entries that pass each field that is set.
type Filter struct {
	Stream string // only this stream's entries
	Reason Reason // only those with this reason

	// States selects the entries in any of these states. If it is empty, a listing shows the pending and the exhausted,
	// and a [Request] takes all the unresolved.
	States []State

	ContractID string        // only events that call this contract, or that it pushed
	Type       string        // only events of this type
	OlderThan  time.Duration // only events that were first quarantined longer ago than this
	NewerThan  time.Duration // only those that were first quarantined more recently than this
}

// Listing is a page of entries.
type Listing struct {
	// Entries are in order of age, oldest first.
	Entries []Entry `json:"entries"`
	// Counts has the number of entries in each state, on all pages. Only the filter's Stream and Reason apply to it.
	Counts map[State]int64 `json:"counts"`
	// Next is the id after which the next page begins. It is zero on the last page.
	Next int64 `json:"next,string,omitzero"`
}
