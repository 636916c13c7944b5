package ledger

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Intent says who does something and why.
type Intent struct {
	Actor  string
	Reason string
}

// AuditEntry is a row of the audit log.
type AuditEntry struct {
	ID     int64          `json:"id,string"`
	At     time.Time      `json:"at"`
	Stream string         `json:"stream"`
	Actor  string         `json:"actor"`
	Action string         `json:"action"`
	Reason string         `json:"reason"`
	Detail jsontext.Value `json:"detail"`
}

// AuditQuery selects audit entries. Zero fields select everything.
type AuditQuery struct {
	Stream string
	Action string
	Before int64 // the id at which the previous page ended
	Limit  int
}
