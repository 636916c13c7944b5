package ledger

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Rejection is a delivery that was rejected, as the table event_rejections keeps it. Repeats of it share one row.
type Rejection struct {
	ID          int64          `json:"id,string"`        // later rejections have greater ids
	Stream      string         `json:"stream"`           // the stream that rejected it
	OperationID string         `json:"operationId"`      // empty if the delivery was too malformed to have one
	Code        Code           `json:"code"`             // the cause
	Detail      string         `json:"detail"`           // the cause in words
	Count       int64          `json:"count"`            // how often it was delivered
	FirstSeenAt time.Time      `json:"firstSeenAt"`      // the first of those times
	LastSeenAt  time.Time      `json:"lastSeenAt"`       // the last of them
	Payload     jsontext.Value `json:"payload,omitzero"` // what was delivered; nil if it was not kept

	// Differences compares a conflict with the stored event. It is nil unless both payloads are kept.
	Differences []Difference `json:"differences,omitempty"`
}

// RejectionQuery selects rejections, newest first. The zero value selects them all.
type RejectionQuery struct {
	Stream      string // if set, only this stream's rejections
	Code        Code   // if set, only those with this cause
	OperationID string // if set, only those of this event
	Before      int64  // if set, only smaller ids; give the last id of the previous page
	Limit       int    // the most rejections to return; zero means no limit
}

// Difference is one field in which two deliveries of an event differ.
type Difference struct {
	Path      string         `json:"path"`               // such as payload.items[2].price
	Stored    jsontext.Value `json:"stored,omitzero"`    // nil if the first delivery lacks the field
	Delivered jsontext.Value `json:"delivered,omitzero"` // nil if the later one does
}
