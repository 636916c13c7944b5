package quarantine

import (
	"errors"

	"github.com/tidemark/tidemark/ledger"
)

// Request chooses entries, and says how to replay or discard them. Give either IDs or All.
type Request struct {
	// IDs names the entries.
	IDs []int64
	// All takes every unresolved entry that the filter selects, evicted ones too.
	All *Filter

	By      ledger.Intent // for the audit log; a reason is required, except for a dry run
	Force   bool          // replay exhausted entries too
	Refetch bool          // read the operations from Horizon again first
	DryRun  bool          // say what would happen, and keep nothing

	// OnResult is called for each entry, after its commit. It may be nil.
	OnResult func(EntryResult)
}

// ErrNoEntry reports an entry's id that does not exist.
var ErrNoEntry = errors.New("no such quarantine entry")

// Result is what a replay or a discard did with an entry.
type Result string

// The results. The last three change nothing.
const (
	ResultApplied         Result = "applied"          // the event is in the projections and the feed
	ResultRequarantined   Result = "re-quarantined"   // it failed again, and has a new entry
	ResultDiscarded       Result = "discarded"        // it will never be applied
	ResultFilteredOut     Result = "filtered-out"     // now that it can be read, the filter does not want it
	ResultHeld            Result = "held"             // it still waits for an earlier event
	ResultExhausted       Result = "exhausted"        // it has failed too often, and needs [Request.Force]
	ResultAlreadyResolved Result = "already-resolved" // an earlier request has dealt with it
)

// EntryResult is the result of a [Request] for one entry.
type EntryResult struct {
	ID          int64  `json:"id,string"` // of the entry that was chosen
	OperationID string `json:"operationId"`
	Status      Result `json:"status"`

	// These describe the entry that the event has now, if it has one.
	NewID  int64  `json:"quarantineId,string,omitzero"`
	Reason Reason `json:"reason,omitzero"`
	Detail string `json:"detail,omitzero"`
	State  State  `json:"state,omitzero"`
}

// Summary counts what a [Request] did.
type Summary struct {
	Counts   map[Result]int64 `json:"counts"`
	Released int64            `json:"released"`          // held events that were applied afterwards
	Rebuilt  []string         `json:"rebuilt,omitempty"` // ordered projections that had missed a backfilled event

	// LeftExhausted counts the entries that are exhausted now, and need [Request.Force].
	LeftExhausted int64 `json:"leftExhausted"`
}
