package listener

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/query"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// NotReached is the status of an operation that lies ahead of a stream's cursor.
const NotReached ledger.Outcome = query.NotReached

// OperationStatus is what became of one operation in one stream.
type OperationStatus struct {
	Stream      string `json:"stream"`
	OperationID string `json:"operationId"`

	// Status is that of the ledger's row. Without one it is rejected,
	// passed_over or not_reached, and Note may say more.
	Status ledger.Outcome `json:"status"`
	Note   string         `json:"note,omitzero"`

	Type         string                `json:"type,omitzero"`
	FeedPosition int64                 `json:"feedPosition,omitzero"`
	RecordedAt   time.Time             `json:"recordedAt,omitzero"`
	Fingerprint  ledger.Fingerprint    `json:"fingerprint,omitzero"`
	Payload      jsontext.Value        `json:"payload,omitzero"`
	Memo         string                `json:"memo,omitzero"`
	Transfers    []projection.Transfer `json:"transfers,omitempty"`
	Entry        *quarantine.Entry     `json:"entry,omitzero"`
	Rejections   []ledger.Rejection    `json:"rejections,omitempty"`
}

// Found is the result of a search.
type Found struct {
	Kind       string            `json:"kind"` // operation, transaction or account
	Operations []OperationStatus `json:"fates"`

	// Complete says that no stream has recorded more than Operations. If it is false, an
	// empty Operations is not a no, and Notes say what could not be searched.
	Complete bool     `json:"complete"`
	Notes    []string `json:"notes"`
}

// Find looks for an operation id, a transaction hash or an address in every stream. A mistyped address is a
// [*UsageError], unless it is some event's id.
func (l *Listener) Find(ctx context.Context, text string) (Found, error) {
	found, err := query.Find(ctx, l.streams, text)
	operations := convertAll(found.Operations, func(o query.OperationStatus) OperationStatus { return OperationStatus(o) })
	return Found{Kind: found.Kind, Operations: operations, Complete: found.Complete, Notes: found.Notes}, exported(err)
}

// Entry returns what became of the event behind a quarantine entry, with that entry. It fails with
// [quarantine.ErrNoEntry].
func (l *Listener) Entry(ctx context.Context, id int64) (OperationStatus, error) {
	status, err := query.Entry(ctx, l.streams, id)
	return OperationStatus(status), err
}
