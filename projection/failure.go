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

// Reject returns an error for Apply to return when some event of the batch cannot be applied. There is no need to say
// which: the listener finds it by trying parts of the batch, and quarantines it with this message.
func Reject(format string, args ...any) error {
	return &rejectedError{fmt.Sprintf(format, args...)}
}

// eventClasses are the SQLSTATE classes that an event's data can cause:
// cardinality, data, constraints, limits, and exceptions raised by PL/pgSQL.
var eventClasses = []string{"21", "22", "23", "54", "P0"}

// Blame reports whether an error from Apply is some event's fault, so that trying again cannot help. That is so for
// [Reject], and for the Postgres errors that data can cause: SQLSTATE classes 21, 22, 23, 54 and P0. The cause is the
// text for the quarantine entry, and holds no SQL and no stack.
func Blame(err error) (cause string, ok bool) {
	if rejected, ok := errors.AsType[*rejectedError](err); ok {
		return rejected.reason, true
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(eventClasses, pg.Code[:2]) {
		return fmt.Sprintf("%s (SQLSTATE %s)", pg.Message, pg.Code), true
	}
	return "", false
}
