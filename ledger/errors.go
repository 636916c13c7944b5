package ledger

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/store"
)

// Code names the cause of a rejection.
type Code string

// The rejection codes.
const (
	CodeConflict Code = "EVENT_ID_CONFLICT"     // see [ConflictError]
	CodeStale    Code = "STALE_INGESTION_EVENT" // see [StaleError]
	CodeInvalid  Code = "INVALID_EVENT"         // see [InvalidError]
)

// Refusal is the reason why a delivery was rejected: a [*ConflictError], a
// [*StaleError] or an [*InvalidError]. Delivering it again cannot help.
type Refusal interface {
	error
	// Code names the cause, as it is stored in a [Rejection].
	Code() Code
}

// ConflictError reports a known operation id that came with other content.
type ConflictError struct {
	OperationID string   // the id that both deliveries have
	Fields      []string // the paths that differ, such as payload.amount; none if the first payload was pruned
}

// Code returns [CodeConflict].
func (*ConflictError) Code() Code { return CodeConflict }

func (e *ConflictError) Error() string {
	const shown = 12
	text := fmt.Sprintf("operation %q is already stored with other content", e.OperationID)
	if len(e.Fields) > 0 {
		text += "; it differs in " + strings.Join(e.Fields[:min(len(e.Fields), shown)], ", ")
	}
	if len(e.Fields) > shown {
		text += " and more"
	}
	return text
}

// StaleError reports a new operation at or behind the stream's cursor.
type StaleError struct {
	OperationID string // of the rejected event
	Cursor      int64  // the paging token that the stream had passed
}

// Code returns [CodeStale].
func (*StaleError) Code() Code { return CodeStale }

func (e *StaleError) Error() string {
	return fmt.Sprintf("operation %q is not in the event ledger, but the cursor has passed it (at %d); "+
		"if the filter was widened or a gap accepted, admit it with %s", e.OperationID, e.Cursor, fault.Backfill)
}

// InvalidError reports a delivery that is not a well-formed event.
type InvalidError struct {
	Detail string // what is wrong with it
}

// Code returns [CodeInvalid].
func (*InvalidError) Code() Code { return CodeInvalid }

func (e *InvalidError) Error() string { return e.Detail }

// ErrNoStream reports a stream that is not in the database. A listener's methods return it.
var ErrNoStream = errNoStream

var errNoStream = store.ErrNoStream
