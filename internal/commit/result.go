package commit

import (
	"time"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// Result is what became of one event.
type Result struct {
	Event   *projection.Event // with its FeedPosition, if it was applied
	Outcome ledger.Outcome
	Refusal ledger.Refusal    // if it was rejected
	Entry   *quarantine.Entry // if it was quarantined
}

// Report describes a transaction that has committed.
type Report struct {
	Results []Result
	Evicted int64 // quarantine entries that it pushed off the work list
	Took    time.Duration
}

// Count adds results to a tally.
func Count(t *ledger.Tally, results []Result) {
	for _, result := range results {
		switch {
		case result.Outcome == ledger.Applied:
			t.Applied++
		case result.Outcome == ledger.Duplicate:
			t.Duplicate++
		case result.Outcome == ledger.Quarantined:
			t.Quarantined++
		case result.Outcome != ledger.Rejected:
			t.PassedOver++
		case result.Refusal.Code() == ledger.CodeConflict:
			t.Conflict++
		case result.Refusal.Code() == ledger.CodeStale:
			t.Stale++
		default:
			t.Invalid++
		}
	}
}

// task is an item within one attempt at a commit. It has its own copy of the item, so a commit changes nothing that it
// was given, and a retry starts afresh.
type task struct {
	classify.Item
	result Result
	entry  *quarantine.Entry // in a replay, the entry that the event had
}

func newTasks(items []*classify.Item) []*task {
	all, tasks := make([]task, len(items)), make([]*task, len(items))
	for i, item := range items {
		all[i].Item, tasks[i] = *item, &all[i]
	}
	return tasks
}

func resultsOf(tasks []*task) []Result {
	results := make([]Result, len(tasks))
	for i, t := range tasks {
		results[i] = t.result
		results[i].Event = &t.Event
	}
	return results
}

func rowOf(e *ledger.Event, status ledger.Outcome) store.Row {
	return store.Row{
		OperationID: e.OperationID, PagingToken: e.PagingToken, Type: e.Type, SchemaVersion: e.SchemaVersion,
		ContractID: e.ContractID, Payload: e.Payload, Fingerprint: e.Fingerprint, Status: string(status),
	}
}

// RecordOf turns a row of the event ledger into its public form.
func RecordOf(r store.Row) ledger.Record {
	return ledger.Record{
		Event: ledger.Event{
			OperationID: r.OperationID, PagingToken: r.PagingToken, Type: r.Type, SchemaVersion: r.SchemaVersion,
			ContractID: r.ContractID, Payload: r.Payload, Fingerprint: r.Fingerprint,
		},
		Status: ledger.Outcome(r.Status), FeedPosition: r.FeedPosition, RecordedAt: r.RecordedAt,
	}
}
