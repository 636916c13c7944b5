package quarantine

import (
	"fmt"
	"slices"
	"time"
)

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

// Validate refuses a reason or state that does not exist, which would otherwise
// look like an empty quarantine.
func (f *Filter) Validate() error {
	if f.Reason != "" && !slices.Contains(Reasons, f.Reason) {
		return fmt.Errorf("reason: takes one of %v", Reasons)
	}
	for _, state := range f.States {
		if !slices.Contains(States, state) {
			return fmt.Errorf("state: takes one of %v", States)
		}
	}
	return nil
}

// Listing is a page of entries.
type Listing struct {
	Entries []Entry         `json:"entries"`
	Counts  map[State]int64 `json:"counts"`               // for the filter's stream and reason
	Next    int64           `json:"next,string,omitzero"` // the after of the next page
}
