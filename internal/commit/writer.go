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

	OnFault  func(error)                           // before each retry
	OnPanic  func(projection string, stack []byte) // a projection panicked
	OnCommit func(Report)

	id             string
	mark           int64 // counts this writer's transactions
	partSize       partSize
	checkedVersion int64 // the version of the stored definition that Rules is known to cover

	// Where its two rows last lay; see [store.Lock].
	cursorAddress, markAddress pgtype.TID
}

// Transaction is one attempt at a commit, with the stream locked.
type Transaction struct {
	*store.LockedStream
	writer *Writer

	// useSavepoints is set once an event has made an attempt fail, so that the retry can isolate it. The retry also
	// looks every event up, in case it was the primary key that refused one.
	useSavepoints bool
	watchdog      *time.Timer
}

// ErrRollBack ends a transaction without a fault, and keeps nothing of it.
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

// DoWithAnyDefinition is [Writer.Do] for work that runs no projection, and so does not
// depend on the stream's definition.
func (w *Writer) DoWithAnyDefinition(ctx context.Context, work func(context.Context, *Transaction) error) error {
	if w.id == "" {
		w.id = rand.Text()
	}
	w.mark++
	delays, began := retry.NewBackoff(20*time.Millisecond, 3*time.Second), time.Now()
	var past history
	for {
		sizeBefore := w.partSize
		err := w.attempt(ctx, work, &past)
		_, blamed := projection.Blame(err)
		past.broken = past.broken || !blamed && !errors.As(err, new(*pgconn.PgError))
		switch {
		case err == nil || errors.Is(err, ErrRollBack):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case retry.IsPermanent(err) || errors.Is(err, store.ErrNoStream):
			return err
		case blamed && !past.blamed:
			past.blamed = true
			continue
		case w.partSize != sizeBefore: // a smaller part is no mere repeat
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

// history is what an attempt must know of those before it.
type history struct {
	blamed  bool // one failed on some event's account
	broken  bool // one lost its connection, and may still hold the lock
	inDoubt bool // one sent COMMIT and heard no answer
}

func (w *Writer) attempt(ctx context.Context, work func(context.Context, *Transaction) error, past *history) error {
	select {
	case w.Process.writing <- struct{}{}:
		defer func() { <-w.Process.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &Transaction{writer: w, useSavepoints: past.blamed, watchdog: time.AfterFunc(stepTimeout, func() { cancel(errStuck) })}
	defer t.watchdog.Stop()

	err := w.DB.Transact(ctx, func(tx postgres.Tx) (err error) {
		introduction := lease.Introduce(w.DB.Schema(), w.Rules.Stream, w.Process.Holder, w.id, past.broken)
		if t.LockedStream, err = store.Lock(ctx, tx, w.Rules.Stream, introduction, w.cursorAddress); err != nil {
			return err
		}
		w.cursorAddress = t.Address
		past.broken = false
		if past.inDoubt { // the lock is ours, so the earlier attempt has ended one way or the other
			if committed, err := w.findMark(ctx, tx); err != nil || committed {
				return cmp.Or(err, ErrRollBack)
			}
			past.inDoubt = false
		}
		if err := work(ctx, t); err != nil {
			return err
		}
		var last pgx.Batch
		w.queueMark(&last)
		if err := t.Save(ctx, &last); err != nil {
			return err
		}
		w.cursorAddress, past.inDoubt = t.Address, true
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

// ResetWatchdog tells the transaction's watchdog that it is making progress, and that
// its next step may take so much longer than usual.
func (t *Transaction) ResetWatchdog(longer time.Duration) { t.watchdog.Reset(stepTimeout + longer) }

// checkDefinition refuses to write to a stream that is defined otherwise. Without it, a
// replay from a shell could mark events applied that it never projected.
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
	if err := w.Rules.Definition().covers(stored); err != nil {
		return fault.Halt("%w for stream %q: %w; use the configuration that the daemon runs with", ErrOtherDefinition, locked.Cursor.Stream, err)
	}
	w.checkedVersion = locked.Cursor.DefinitionVersion
	return nil
}

func retiredError(stream string) error {
	return fault.Halt("stream %q is retired; remove it from the configuration, or use another name", stream)
}

// fencedState is the SQLSTATE with which the database refuses the commits of a process that is older than its schema.
const fencedState = "TM426"
