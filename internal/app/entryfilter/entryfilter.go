// Package entryfilter turns what an operator types, on the command line or in a
// request to the API, into a [quarantine.Filter].
package entryfilter

import (
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/app/config"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/quarantine"
)

// Text is a quarantine filter as an operator writes it. The JSON names are the API's.
type Text struct {
	Stream     string          `json:"stream"`
	Reason     string          `json:"reason"` // in upper or lower case
	States     string          `json:"state"`  // a list such as "pending,evicted", or "unresolved" or "all"
	ContractID string          `json:"contractId"`
	Type       string          `json:"type"`
	OlderThan  config.Duration `json:"olderThan"`
	NewerThan  config.Duration `json:"newerThan"`
}

// Filter returns the filter that t describes. An unknown reason or state is
// passed on, for the listener to refuse.
func (t Text) Filter() quarantine.Filter {
	return quarantine.Filter{
		Stream:     t.Stream,
		Reason:     quarantine.Reason(strings.ToUpper(t.Reason)),
		States:     parseStates(t.States),
		ContractID: t.ContractID,
		Type:       t.Type,
		OlderThan:  time.Duration(t.OlderThan),
		NewerThan:  time.Duration(t.NewerThan),
	}
}

func parseStates(list string) (states []quarantine.State) {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), isSeparator) {
		switch name {
		case "all":
			states = append(states, worklist.States...)
		case "unresolved":
			states = append(states, quarantine.Unresolved...)
		default:
			states = append(states, quarantine.State(name))
		}
	}
	return states
}
