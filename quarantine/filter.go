package quarantine

import "time"

// Filter selects entries. Zero fields select everything.
type Filter struct {
	Stream     string
	Reason     Reason
	States     []State
	ContractID string
	Type       string
	OlderThan  time.Duration
	NewerThan  time.Duration
}

// Listing is a page of entries.
type Listing struct {
	Entries []Entry         `json:"entries"`
	Counts  map[State]int64 `json:"counts"`               // for the filter's stream and reason
	Next    int64           `json:"next,string,omitzero"` // the after of the next page
}
