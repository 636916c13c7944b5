package listener

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/push"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// Receipt is what became of a pushed event.
type Receipt struct {
	Status       ledger.Outcome    `json:"status"`
	OperationID  string            `json:"operationId,omitzero"`
	QuarantineID int64             `json:"quarantineId,string,omitzero"`
	Reason       quarantine.Reason `json:"reason,omitzero"`
	Code         ledger.Code       `json:"code,omitzero"`
	Detail       string            `json:"detail,omitzero"`
	Fields       []string          `json:"fields,omitempty"` // that differ, in a conflict
}

// Push commits up to 1,000 JSON events and returns a receipt for each, in
// order. Concurrent calls share commits. After an error any of the events may
// have been committed, and all can safely be pushed again.
func (l *Listener) Push(ctx context.Context, events ...[]byte) ([]Receipt, error) {
	if l.receiver == nil {
		return nil, exported(fault.Usage("pushing is not enabled"))
	}
	results, err := l.receiver.Push(ctx, events)
	if err != nil {
		return nil, exported(err)
	}
	receipts := make([]Receipt, len(results))
	for i, result := range results {
		r := Receipt{Status: result.Outcome, OperationID: result.Event.OperationID}
		if entry := result.Entry; entry != nil {
			r.QuarantineID, r.Reason, r.Detail = entry.ID, entry.Reason, entry.Detail
		}
		if refusal := result.Refusal; refusal != nil {
			r.Code, r.Detail = refusal.Code(), refusal.Error()
			if conflict, ok := errors.AsType[*ledger.ConflictError](refusal); ok {
				r.Fields = conflict.Fields
			}
		}
		receipts[i] = r
	}
	return receipts, nil
}

// ErrOverloaded says that a push was not taken, and may be tried again shortly.
var ErrOverloaded = push.ErrOverloaded
