package commit

import (
	"context"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/ledger"
)

// deduplicate gives duplicates and rejections their results, and returns the rest of the tasks, which are new. In a
// backfill, a new operation behind the cursor is admitted and not stale.
func (t *Transaction) deduplicate(
	ctx context.Context, tasks []*task, backfill bool,
) (fresh []*task, rejections []store.Rejection, err error) {
	kind := ledger.StreamKind(t.Cursor.Kind)
	if kind == ledger.HorizonStream && !t.isolateFailures && allPast(t.Cursor.Token, tasks) {
		return tasks, nil, nil // they cannot be stored yet, so catching up costs no look-up
	}
	d := ledger.Deduplicator{
		InOrder: kind != ledger.PushedStream && !backfill, Cursor: t.Cursor.Token, PrunedThrough: t.Cursor.PrunedToken,
		Diff: func(stored, delivered []byte) ([]ledger.Difference, error) {
			return classify.Diff(kind, stored, delivered)
		},
	}
	if d.Stored, err = t.lookUp(ctx, tasks); err != nil {
		return nil, nil, err
	}

	for _, task := range tasks {
		verdict := ledger.Verdict{Outcome: ledger.Rejected, Refusal: task.Invalid}
		if task.Invalid == nil {
			if verdict, err = d.Check(&task.Event.Event); err != nil {
				return nil, nil, err
			}
		}
		stale := verdict.Refusal != nil && verdict.Refusal.Code() == ledger.CodeStale
		if stale && task.UnwantedWhenRead(t.Cursor.IssuersAfter) {
			verdict = ledger.Verdict{Outcome: ledger.PassedOver}
		}
		task.result = Result{Outcome: verdict.Outcome, Refusal: verdict.Refusal}
		if verdict.New() {
			fresh = append(fresh, task)
		} else if verdict.Refusal != nil {
			rejections = append(rejections, store.Rejection{
				OperationID: task.OperationID, Code: string(verdict.Refusal.Code()), Detail: verdict.Refusal.Error(),
				Fingerprint: task.Fingerprint, Payload: task.Payload,
			})
		}
	}
	return fresh, rejections, nil
}

// allPast reports whether the tasks are all valid, in chain order and past a token.
func allPast(token int64, tasks []*task) bool {
	for _, task := range tasks {
		if task.Invalid != nil || task.PagingToken <= token {
			return false
		}
		token = task.PagingToken
	}
	return true
}

// lookUp returns what the event ledger holds under the tasks' operation ids.
func (t *Transaction) lookUp(ctx context.Context, tasks []*task) (map[string]ledger.Event, error) {
	rows := make([]store.Row, 0, len(tasks))
	for _, task := range tasks {
		if task.Invalid == nil {
			rows = append(rows, store.Row{OperationID: task.OperationID, Fingerprint: task.Fingerprint})
		}
	}
	found, err := t.LookUp(ctx, rows)
	stored := make(map[string]ledger.Event, len(rows))
	for id, first := range found {
		stored[id] = ledger.Event{Fingerprint: first.Fingerprint, Payload: first.Payload}
	}
	return stored, err
}
