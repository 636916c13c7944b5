package ledger

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Rejection is a row of event_rejections.
type Rejection struct {
	ID          int64          `json:"id,string"`
	Stream      string         `json:"stream"`
	OperationID string         `json:"operationId"`
	Code        Code           `json:"code"`
	Detail      string         `json:"detail"`
	Count       int64          `json:"count"`
	FirstSeenAt time.Time      `json:"firstSeenAt"`
	LastSeenAt  time.Time      `json:"lastSeenAt"`
	Payload     jsontext.Value `json:"payload,omitzero"`
	Differences []Difference   `json:"differences,omitempty"` // of a conflict, while both payloads are kept
}

// RejectionQuery selects rejections. Zero fields select everything.
type RejectionQuery struct {
	Stream      string
	Code        Code
	OperationID string
	Before      int64 // the id at which the previous page ended
	Limit       int
}

// Difference is one field in which two deliveries of an event differ.
type Difference struct {
	Path      string         `json:"path"`               // such as payload.items[2].price
	Stored    jsontext.Value `json:"stored,omitzero"`    // nil if the first delivery lacks the field
	Delivered jsontext.Value `json:"delivered,omitzero"` // nil if the later one does
}
