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
const NotReached ledger.Outcome = "not_reached"

// OperationStatus is what became of one operation in one stream.
type OperationStatus struct {
	Stream      string `json:"stream"`      // the stream's name
	OperationID string `json:"operationId"` // the operation's id

	// Status is [ledger.Applied], [ledger.Quarantined] or [ledger.Discarded] if the stream has recorded the operation.
	// Otherwise it is [ledger.Rejected], [ledger.PassedOver] or [NotReached].
	Status ledger.Outcome `json:"status"`
	// Note explains the status. It may be empty.
	Note string `json:"note,omitzero"`

	// These are zero where the stream does not have them, as for an operation that was pruned or never stored.
	Type         string                `json:"type,omitzero"`         // such as payment
	FeedPosition int64                 `json:"feedPosition,omitzero"` // its number among the applied events
	RecordedAt   time.Time             `json:"recordedAt,omitzero"`   // when it was stored
	Fingerprint  ledger.Fingerprint    `json:"fingerprint,omitzero"`  // the SHA-256 of Payload
	Payload      jsontext.Value        `json:"payload,omitzero"`      // in canonical form
	Memo         string                `json:"memo,omitzero"`         // of its transaction
	Transfers    []projection.Transfer `json:"transfers,omitempty"`   // the assets that it moved
	Entry        *quarantine.Entry     `json:"entry,omitzero"`        // its quarantine entry
	Rejections   []ledger.Rejection    `json:"rejections,omitempty"`  // its ten newest rejected deliveries
}

// Found is the result of [Listener.Find].
type Found struct {
	// Kind is what the text was taken for: operation, transaction or account.
	Kind string `json:"kind"`
	// Operations has an element for each matching operation in each stream.
	Operations []OperationStatus `json:"fates"`
	// Complete says that no stream has recorded other matches. If it is false, an empty Operations does not prove that
	// there are none.
	Complete bool `json:"complete"`
	// Notes say what could not be searched, for an operator to read.
	Notes []string `json:"notes"`
}

// Find looks for an operation id, a transaction hash or an address in every stream. A mistyped address is a
// [*UsageError], unless it is some event's id.
func (l *Listener) Find(ctx context.Context, text string) (Found, error) {
	found, err := query.Find(ctx, l.streams, text)
	operations := convertAll(found.Operations, func(o query.OperationStatus) OperationStatus {
		return OperationStatus(o)
	})
	return Found{Kind: found.Kind, Operations: operations, Complete: found.Complete, Notes: found.Notes}, exported(err)
}

// Entry returns what became of the event behind a quarantine entry, with that entry. If there is no such entry, it
// fails with [quarantine.ErrNoEntry].
func (l *Listener) Entry(ctx context.Context, id int64) (OperationStatus, error) {
	status, err := query.Entry(ctx, l.streams, id)
	return OperationStatus(status), err
}
