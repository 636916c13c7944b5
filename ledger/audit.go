package ledger

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Intent says who makes a change and why, for the audit log.
type Intent struct {
	// Actor is the person or program. Where a listener asks for an Intent, the default is its Config.Actor.
	Actor string
	// Reason is free text of up to 1,000 bytes. Most changes require one.
	Reason string
}

// AuditEntry is a row of the audit log, which records each change that an operator or Tidemark itself decided on.
type AuditEntry struct {
	ID     int64          `json:"id,string"` // later entries have greater ids
	At     time.Time      `json:"at"`        // when it was done
	Stream string         `json:"stream"`    // empty if the action concerns no one stream
	Actor  string         `json:"actor"`     // who did it
	Action string         `json:"action"`    // what was done, such as backfill, prune or gap.accept
	Reason string         `json:"reason"`    // why; it may be empty
	Detail jsontext.Value `json:"detail"`    // a JSON object whose members depend on the action
}

// AuditQuery selects audit entries, newest first. The zero value selects them all.
type AuditQuery struct {
	Stream string // if set, only this stream's entries
	Action string // if set, only the entries with this action
	Before int64  // if set, only smaller ids; give the last id of the previous page
	Limit  int    // the most entries to return; zero means no limit
}
