package worklist

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/quarantine"
)

// Reasons lists every reason.
var Reasons = []quarantine.Reason{
	quarantine.UnknownSchemaVersion, quarantine.UnknownOperationType, quarantine.UnknownContractShape,
	quarantine.Undecodable, quarantine.ProjectionFailed, quarantine.Held,
}

// States lists every state.
var States = []quarantine.State{
	quarantine.Pending, quarantine.Evicted, quarantine.Exhausted,
	quarantine.Superseded, quarantine.Replayed, quarantine.Discarded,
}

// ValidateFilter refuses a reason or state that does not exist, which would otherwise look like an empty quarantine.
func ValidateFilter(f quarantine.Filter) error {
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
