package projection

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// rejectedError is a projection's refusal of an event.
type rejectedError struct{ reason string }

func (e *rejectedError) Error() string { return e.reason }

// Reject returns the error by which a projection in Go says that some event in
// the batch cannot be applied. The event is found and quarantined.
func Reject(format string, args ...any) error {
	return &rejectedError{fmt.Sprintf(format, args...)}
}

// eventClasses are the SQLSTATE classes that an event's data can cause:
// cardinality, data, constraints, limits, and exceptions raised by PL/pgSQL.
var eventClasses = []string{"21", "22", "23", "54", "P0"}

// Blame reports whether a projection's error belongs to an event, and if so
// gives a cause that holds no SQL and no stack.
func Blame(err error) (cause string, ok bool) {
	if rejected, ok := errors.AsType[*rejectedError](err); ok {
		return rejected.reason, true
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(eventClasses, pg.Code[:2]) {
		return fmt.Sprintf("%s (SQLSTATE %s)", pg.Message, pg.Code), true
	}
	return "", false
}
