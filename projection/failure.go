package projection

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/ledger"
)

// RejectedError is a projection's refusal of an event.
type RejectedError struct {
	Reason string
	Stack  []byte // of a panic; it is logged and never stored
}

func (e *RejectedError) Error() string { return e.Reason }

// Reject returns the error by which a projection in Go says that some event in
// the batch cannot be applied. The event is found and quarantined.
func Reject(format string, args ...any) error {
	return &RejectedError{Reason: fmt.Sprintf(format, args...)}
}

// eventClasses are the SQLSTATE classes that an event's data can cause:
// cardinality, data, constraints, limits, and exceptions raised by PL/pgSQL.
var eventClasses = []string{"21", "22", "23", "54", "P0"}

// Blame reports whether a projection's error belongs to an event, and if so
// gives a cause that holds no SQL and no stack.
func Blame(err error) (cause string, ok bool) {
	if rejected, ok := errors.AsType[*RejectedError](err); ok {
		return rejected.Reason, true
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(eventClasses, pg.Code[:2]) {
		return fmt.Sprintf("%s (SQLSTATE %s)", pg.Message, pg.Code), true
	}
	return "", false
}

// Run calls Apply within the projection's time limit, on a transaction that it
// cannot end. A panic becomes a [*RejectedError].
func (p *Projection) Run(ctx context.Context, tx ledger.Tx, stream string, events []*Event) (err error) {
	limit := p.Timeout
	if limit == 0 {
		limit = DefaultTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			err = &RejectedError{Reason: fmt.Sprint("panic: ", value), Stack: debug.Stack()}
		}
	}()

	err = p.Apply(ctx, borrowedTx{tx.Pgx}, Batch{stream, tx.Schema(), events})
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it ran past its time limit of %s", limit)
	case err == nil && tx.Pgx.Conn().PgConn().TxStatus() != 'T':
		return errors.New("it ended the transaction, or hid an error that aborted it")
	}
	return err
}

// borrowedTx is a transaction that only its owner may end.
type borrowedTx struct{ pgx.Tx }

var errBorrowed = errors.New("a projection cannot end the transaction")

func (borrowedTx) Commit(context.Context) error   { return errBorrowed }
func (borrowedTx) Rollback(context.Context) error { return errBorrowed }
