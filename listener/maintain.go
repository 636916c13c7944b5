package listener

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/internal/maintain"
	"github.com/tidemark/tidemark/internal/watch"
	"github.com/tidemark/tidemark/ledger"
)

// In these methods, the empty stream name stands for the only Horizon stream.

// Backfill says what to admit behind a stream's cursor.
type Backfill struct {
	Stream     string
	Start, End Position
	Accounts   []string // if set, only operations that involve one of them
	By         ledger.Intent
	DryRun     bool
	Observer   Observer
}

// Backfill admits the operations of a range that the stream's filter keeps and
// its ledger lacks. It works beside a live daemon, can be interrupted and run
// again, and never moves the cursor.
func (l *Listener) Backfill(ctx context.Context, b Backfill) (done Backfilled, err error) {
	s, err := l.stream(b.Stream)
	if err != nil {
		return done, err
	}
	if b.By, err = l.intent(b.By, b.DryRun); err != nil {
		return done, err
	}
	if b.Start.IsZero() || b.End.IsZero() {
		return done, fault.Usage("a backfill needs --start-cursor and --end-cursor")
	}
	r, _, err := s.readerBehindCursor(ctx)
	if err != nil {
		return done, err
	}
	accounts, err := parseAddresses(b.Accounts)
	if err != nil {
		return done, err
	}
	if err := s.refuseUnwatched(ctx, accounts); err != nil {
		return done, err
	}
	if len(accounts) > 0 {
		r.Only = make(map[string]bool, len(accounts))
		for _, account := range accounts {
			r.Only[account] = true
		}
	}
	err = overRange(ctx, r, b.Start, b.End, func(span maintain.Range) (began bool, err error) {
		done, err = maintain.Backfill(ctx, s.writer(), r, span, b.By, b.DryRun, b.Observer)
		return done.Total() > 0, err
	})
	return done, err
}

// refuseUnwatched refuses accounts whose operations the stream's filter would drop.
func (s *stream) refuseUnwatched(ctx context.Context, accounts []string) error {
	if !s.Filter.WatchedAccounts {
		return nil
	}
	unwatched, err := watch.Unwatched(ctx, s.listener.db.DB, s.Name, accounts)
	if err != nil || len(unwatched) == 0 {
		return err
	}
	return fault.Usage("%s is not on the watch list of stream %q, so its operations would be passed over; "+
		"run `tidemark watch add` first", unwatched[0], s.Name)
}

// Verify checks a stream's fingerprints and built-in projections against its
// ledger. With a start or an end, it checks that range, and compares it with
// Horizon both ways. It writes nothing.
func (l *Listener) Verify(ctx context.Context, stream string, start, end Position, observer Observer) (Verified, error) {
	s, err := l.storedStream(stream)
	if err != nil {
		return Verified{}, err
	}
	v, err := maintain.NewVerifier(ctx, l.db.DB, s.Name, observer)
	if err != nil {
		return Verified{}, err
	}
	span := maintain.Everything
	if !start.IsZero() || !end.IsZero() {
		r, cursor, err := s.readerBehindCursor(ctx)
		if err != nil {
			return v.Verified, err
		}
		err = overRange(ctx, r, start, end, func(resolved maintain.Range) (began bool, err error) {
			if span = resolved; start.IsZero() || start == Oldest {
				span.After = max(span.After, cursor.Start)
			}
			err = v.CheckChain(ctx, r, span)
			return v.Operations > 0, err
		})
		if err != nil {
			return v.Verified, err
		}
	}
	err = v.CheckLedger(ctx, span)
	return v.Verified, err
}

// readerBehindCursor returns a reader that refuses a host on another chain than the cursor's.
func (s *stream) readerBehindCursor(ctx context.Context) (*horizon.Reader, ledger.Cursor, error) {
	cursor, err := ledger.ReadCursor(ctx, s.listener.db.DB, s.Name)
	if err != nil {
		return nil, cursor, err
	}
	if cursor.Kind != ledger.HorizonStream {
		return nil, cursor, fault.Usage("stream %q does not read Horizon", s.Name)
	}
	r, err := s.reader(cursor)
	if err == nil {
		r.Witness = cursor.Position
	}
	return r, cursor, err
}

// overRange turns two positions into a range, and runs a job on it. If Horizon
// prunes its oldest ledger before a job that starts there has begun, the job
// starts at the next that is the oldest.
func overRange(ctx context.Context, r *horizon.Reader, start, end Position, job func(maintain.Range) (began bool, err error)) (err error) {
	if end.Precedes(start) {
		return fault.Usage("--end-cursor %s lies before --start-cursor %s", end, start)
	}
	var span maintain.Range
	if span.After, err = r.Start(ctx, start); err != nil {
		return err
	}
	if span.Through, err = r.End(ctx, end); err != nil {
		return err
	}
	for {
		began, err := job(span)
		if began || start != Oldest || resumeAfter(err) == 0 {
			return err
		}
		oldest, failure := r.Start(ctx, Oldest)
		if failure != nil || oldest <= span.After || oldest > span.Through {
			return err
		}
		span.After = oldest
	}
}

// Rebuild resets a projection and fills it from the ledger, under this
// configuration's contract declarations. Readers see the old rows until it
// commits, the stream waits for it, and no subscriber is told.
func (l *Listener) Rebuild(ctx context.Context, stream, projection string, by ledger.Intent, progress func(Rebuilt)) (Rebuilt, error) {
	s, err := l.stream(stream)
	if err == nil {
		by, err = l.intent(by, false)
	}
	if err != nil {
		return Rebuilt{}, err
	}
	return maintain.Rebuild(ctx, s.writer(), projection, by, progress)
}

// Prune deletes the ledger rows of events that were applied longer ago than
// age and that every feed reader has been given. Projections keep their rows.
func (l *Listener) Prune(ctx context.Context, stream string, age time.Duration, by ledger.Intent, dryRun bool) (Pruned, error) {
	s, err := l.storedStream(stream)
	if err == nil {
		by, err = l.intent(by, dryRun)
	}
	if err != nil {
		return Pruned{}, err
	}
	return s.prune(ctx, age, by, dryRun)
}

// ResetStream archives a stream's rows under the name that it returns, after a
// network was reset. The stream then starts at the new chain's oldest ledger.
func (l *Listener) ResetStream(ctx context.Context, stream string, by ledger.Intent) (archive string, err error) {
	s, err := l.storedStream(stream)
	if err == nil {
		by, err = l.intent(by, false)
	}
	if err != nil {
		return "", err
	}
	return maintain.Reset(ctx, s.writer(), by)
}

// RetireStream ends a stream for good, and keeps its rows.
func (l *Listener) RetireStream(ctx context.Context, stream string, by ledger.Intent) error {
	s, err := l.storedStream(stream)
	if err == nil {
		by, err = l.intent(by, false)
	}
	if err != nil {
		return err
	}
	return maintain.Retire(ctx, s.writer(), by)
}

// Watch adds G, C and M addresses to a stream's watch list, all or none, and
// returns how many were new.
func (l *Listener) Watch(ctx context.Context, stream string, addresses []string, by ledger.Intent) (int64, error) {
	return l.changeWatchList(ctx, stream, addresses, by, watch.Add)
}

// Unwatch takes addresses off a stream's watch list, and returns how many were on it.
func (l *Listener) Unwatch(ctx context.Context, stream string, addresses []string, by ledger.Intent) (int64, error) {
	return l.changeWatchList(ctx, stream, addresses, by, watch.Remove)
}

func (l *Listener) changeWatchList(ctx context.Context, stream string, addresses []string, by ledger.Intent,
	change func(context.Context, ledger.Pool, string, []string, ledger.Intent) (int64, error),
) (int64, error) {
	s, err := l.stream(stream)
	if err != nil {
		return 0, err
	}
	if by, err = l.intent(by, true); err != nil {
		return 0, err
	}
	accounts, err := parseAddresses(addresses)
	if err != nil {
		return 0, err
	}
	return change(ctx, l.db, s.Name, accounts, by)
}

// Watched returns up to limit of a stream's watched accounts after one, in order.
func (l *Listener) Watched(ctx context.Context, stream, after string, limit int) ([]string, error) {
	s, err := l.storedStream(stream)
	if err != nil {
		return nil, err
	}
	return watch.List(ctx, l.db.DB, s.Name, after, limit)
}

func parseAddresses(addresses []string) (accounts []string, err error) {
	accounts = make([]string, len(addresses))
	for i, address := range addresses {
		if accounts[i], err = watch.ParseAddress(address); err != nil {
			return nil, fault.Usage("account %d: %w", i+1, err)
		}
	}
	return accounts, nil
}
