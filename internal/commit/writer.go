package commit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/lease"
	"github.com/tidemark/tidemark/projection"
)

// stepTimeout is how long a transaction may make no progress before its
// connection is given up, beyond the time limits of its projections.
const stepTimeout = time.Minute

// Writer commits to one stream, one transaction at a time.
type Writer struct {
	DB      postgres.Pool
	Rules   *Rules
	Process *Process

	// RetryTimeout is how long faults are retried. Zero is for ever.
	RetryTimeout time.Duration

	// Each of these may be nil.
	OnFault  func(error)                           // is called before each retry
	OnPanic  func(projection string, stack []byte) // is called when a projection has panicked
	OnCommit func(Report)                          // is called after each transaction of a commit or a replay

	id             string
	mark           int64 // counts this writer's transactions; see marks.go
	batchLimit     batchLimit
	checkedVersion int64 // the version of the stored definition that last passed checkDefinition

	// Where the stream's cursor and this writer's mark last lay in their tables. [store.Lock] says why that matters.
	cursorAddress, markAddress pgtype.TID
}

// Transaction is one attempt at a commit, with the stream locked.
type Transaction struct {
	*store.LockedStream
	writer *Writer

	// isolateFailures is set once an event has made an attempt fail. The retry then applies events under savepoints, to
	// find and quarantine that event. It also looks every event up, in case it was the primary key that refused one.
	// A first attempt does neither, which is faster.
	isolateFailures bool

	watchdog *time.Timer // cancels the attempt when it has made no progress for stepTimeout
}

// ErrRollBack is returned by the work of [Writer.Do] to roll its transaction back. Do then reports success.
var ErrRollBack = errors.New("nothing to commit")

var errStuck = errors.New("the database did not answer in time; another session may hold the stream's lock")

// Do runs work with the stream locked and its definition checked, saves the
// cursor and commits. After a fault it starts again, so work must not carry
// results from one call to the next.
//
// When the answer to a COMMIT is lost, the next attempt finds this writer's mark
// in the database, and the results of the call that committed stand.
func (w *Writer) Do(ctx context.Context, work func(context.Context, *Transaction) error) error {
	return w.DoWithAnyDefinition(ctx, func(ctx context.Context, t *Transaction) error {
		if err := w.checkDefinition(ctx, t.LockedStream); err != nil {
			return err
		}
		return work(ctx, t)
	})
}

// DoWithAnyDefinition is [Writer.Do] without the check of the stream's definition. It is for work that runs no
// projection, or that stores the definition.
func (w *Writer) DoWithAnyDefinition(ctx context.Context, work func(context.Context, *Transaction) error) error {
	if w.id == "" {
		w.id = rand.Text()
	}
	w.mark++
	delays, began := retry.NewBackoff(20*time.Millisecond, 3*time.Second), time.Now()
	var earlier earlierAttempts
	for {
		limitBefore := w.batchLimit
		err := w.attempt(ctx, work, &earlier)
		_, blamed := projection.Blame(err)
		if !blamed && !errors.As(err, new(*pgconn.PgError)) {
			earlier.lostConnection = true
		}
		switch {
		case err == nil || errors.Is(err, ErrRollBack):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case retry.IsPermanent(err) || errors.Is(err, store.ErrNoStream):
			return err
		case blamed && !earlier.eventFailed:
			earlier.eventFailed = true
			continue
		case w.batchLimit != limitBefore: // the next attempt takes fewer events, so the timeout starts again
			began = time.Now()
		case w.RetryTimeout > 0 && time.Since(began) > w.RetryTimeout:
			return err
		}
		if w.OnFault != nil {
			w.OnFault(err)
		}
		if err := delays.Wait(ctx); err != nil {
			return err
		}
	}
}

// earlierAttempts is what an attempt must know of those before it.
type earlierAttempts struct {
	eventFailed    bool // one failed because of some event
	lostConnection bool // one got no answer from Postgres, and may still hold the lock
	commitInDoubt  bool // one sent COMMIT and heard no answer
}

// attempt runs work in one transaction.
func (w *Writer) attempt(
	ctx context.Context, work func(context.Context, *Transaction) error, earlier *earlierAttempts,
) error {
	select {
	case w.Process.writing <- struct{}{}:
		defer func() { <-w.Process.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &Transaction{writer: w, isolateFailures: earlier.eventFailed}
	t.watchdog = time.AfterFunc(stepTimeout, func() { cancel(errStuck) })
	defer t.watchdog.Stop()

	err := w.DB.Transact(ctx, func(tx postgres.Tx) (err error) {
		nameSession := lease.NameSession(w.DB.Schema(), w.Rules.Stream, w.Process.Holder, w.id, earlier.lostConnection)
		t.LockedStream, err = store.Lock(ctx, tx, w.Rules.Stream, nameSession, w.cursorAddress)
		if err != nil {
			return err
		}
		w.cursorAddress = t.Address
		earlier.lostConnection = false
		if earlier.commitInDoubt { // the lock is ours, so the earlier attempt has ended one way or the other
			if committed, err := w.findMark(ctx, tx); err != nil || committed {
				return cmp.Or(err, ErrRollBack)
			}
			earlier.commitInDoubt = false
		}
		if err := work(ctx, t); err != nil {
			return err
		}
		var last pgx.Batch
		w.queueMark(&last)
		if err := t.Save(ctx, &last); err != nil {
			return err
		}
		w.cursorAddress, earlier.commitInDoubt = t.Address, true
		return nil
	})
	if err != nil && errors.Is(context.Cause(ctx), errStuck) {
		return errStuck
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && pg.Code == fencedState {
		return fault.Halt("%w", err)
	}
	return err
}

// ResetWatchdog tells the transaction's watchdog that it is making progress. The next step may take a minute, and the
// extra time.
func (t *Transaction) ResetWatchdog(extra time.Duration) { t.watchdog.Reset(stepTimeout + extra) }

// checkDefinition refuses to write to a stream whose stored definition differs from this writer's. Without it, a replay
// from a shell with another configuration could mark events as applied that it never gave to some projection.
func (w *Writer) checkDefinition(ctx context.Context, locked *store.LockedStream) error {
	if locked.Cursor.Retired {
		return retiredError(locked.Cursor.Stream)
	}
	if w.checkedVersion != 0 && w.checkedVersion == locked.Cursor.DefinitionVersion {
		return nil
	}
	stored, err := ReadDefinition(ctx, locked.DB, locked.Cursor.Stream)
	if err != nil {
		return err
	}
	if err := w.Rules.Definition().checkCompatible(stored); err != nil {
		return fault.Halt("%w for stream %q: %w; use the configuration that the daemon runs with",
			ErrOtherDefinition, locked.Cursor.Stream, err)
	}
	w.checkedVersion = locked.Cursor.DefinitionVersion
	return nil
}

func retiredError(stream string) error {
	return fault.Halt("stream %q is retired; remove it from the configuration, or use another name", stream)
}

// fencedState is the SQLSTATE with which the database refuses the commits of a process that is older than its schema.
const fencedState = "TM426"
