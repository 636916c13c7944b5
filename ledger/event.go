package ledger

import (
	"crypto/sha256"
	"encoding/hex"
)

// Event is an operation or a pushed event, ready to be claimed.
type Event struct {
	OperationID   string
	PagingToken   int64 // for a pushed event, its sequence
	Type          string
	SchemaVersion int64
	ContractID    string // for pushed events only
	Payload       []byte // in canonical form
	Fingerprint   Fingerprint

	// WholeKeyFingerprint is the fingerprint that a pushed event has when only
	// whole keys are redacted, or zero if that is the same. The first release
	// stored this one, and a pruned event leaves nothing else to compare with.
	WholeKeyFingerprint Fingerprint
}

// NewEvent makes an event of schema version 1 from any JSON text. It fails with
// an [*InvalidError] if the text has no canonical form.
func NewEvent(operationID string, pagingToken int64, eventType string, body []byte) (Event, error) {
	v, err := new(Parser).Parse(body)
	if err != nil {
		return Event{}, err
	}
	e := Event{OperationID: operationID, PagingToken: pagingToken, Type: eventType, SchemaVersion: 1}
	e.SetPayload(v.Append(nil))
	return e, nil
}

// SetPayload gives the event a canonical payload and its fingerprint.
func (e *Event) SetPayload(canonical []byte) {
	e.Payload, e.Fingerprint = canonical, sha256.Sum256(canonical)
}

// Fingerprint is the SHA-256 of a canonical payload.
type Fingerprint [sha256.Size]byte

func (f Fingerprint) String() string { return hex.EncodeToString(f[:]) }

// MarshalText writes the fingerprint in hex.
func (f Fingerprint) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// Outcome is what became of a delivery. Its first values are also the statuses
// of a ledger row.
type Outcome string

// The outcomes.
const (
	Applied     Outcome = "applied"
	Quarantined Outcome = "quarantined"
	Discarded   Outcome = "discarded"
	Duplicate   Outcome = "duplicate"
	Rejected    Outcome = "rejected"
	PassedOver  Outcome = "passed_over"
)
