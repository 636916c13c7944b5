package quarantine

import (
	"fmt"
	"slices"
	"strings"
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

// Listing is a page of entries.
type Listing struct {
	Entries []Entry         `json:"entries"`
	Counts  map[State]int64 `json:"counts"`               // for the filter's stream and reason
	Next    int64           `json:"next,string,omitzero"` // the after of the next page
}
