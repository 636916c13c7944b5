package listener

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/watch"
	"github.com/tidemark/tidemark/ledger"
)

// session is one run's work on one stream. What it has done of the run's
// options outlasts a fault and the loss of the lease.
type session struct {
	*stream
	options RunOptions

	placed         bool             // options.Start has been dealt with
	replay         *ledger.Position // how far a replay has got, until it is over
	replayAtOldest bool             // the replay is to begin at the oldest ledger, and has read nothing yet
	end            int64            // options.End as a token, once it is known
	began          Position         // where the stream began, as the database last had it
	adopted        bool
}

// run works until the end, a halt or a usage error. After anything else it
// starts again from the database's cursor, never from memory.
func (s *session) run(ctx context.Context) error {
	delays := retry.NewBackoff(50*time.Millisecond, 3*time.Second)
	s.monitor.takeOver()
	for began, outwaited := time.Now(), false; ; began = time.Now() {
		s.adopted = false
		err := s.attempt(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, commit.ErrOtherDefinition) && s.adopted:
			// Someone stored another definition while the stream looked unled.
		case errors.Is(err, commit.ErrOtherDefinition) && s.bounded() && !outwaited:
			outwaited = true                                         // the leader may have just died
			_, _ = lease.LivingLeader(ctx, s.listener.db.DB, s.Name) // the next attempt meets any error again
			continue
		case fault.IsHalt(err) || fault.IsUsage(err):
			return err
		}
		s.monitor.Fault(err, true)
		if time.Since(began) > time.Minute {
			delays.Reset()
		}
		_ = delays.Wait(ctx) // the next attempt sees the end of ctx
	}
}

func (s *session) bounded() bool { return !s.options.End.IsZero() }

func (s *session) attempt(ctx context.Context) error {
	w := s.writer()
	w.Patience, w.OnFault = 0, s.monitor.commitFault
	w.OnCommit = func(report commit.Report) {
		s.committed(report)
		s.monitor.locked(func() { s.monitor.count(nil) }) // each part of a slow batch is progress
	}
	if s.Name != PushedStream {
		if err := s.begin(ctx, w); err != nil {
			return err
		}
	}
	if err := s.adopt(ctx, w, false); err != nil {
		return err
	}
	s.adopted = true

	var tending sync.WaitGroup
	defer tending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !s.bounded() {
		tending.Go(func() { s.tend(ctx) })
	}
	if s.Name == PushedStream {
		s.monitor.CaughtUp()
		<-ctx.Done()
		return nil
	}
	return s.read(ctx, w)
}

// adopt creates the stream if need be, and stores its definition if it may.
func (s *stream) adopt(ctx context.Context, w *commit.Writer, overruleLeader bool) error {
	if err := ledger.CreateStream(ctx, w.DB.DB, s.Name, s.rules.Kind); err != nil {
		return err
	}
	return w.Adopt(ctx, s.listener.config.Actor, overruleLeader)
}

func (s *session) read(ctx context.Context, w *commit.Writer) error {
	if err := s.awaitWatchList(ctx); err != nil {
		return err
	}
	cursor, r, err := s.open(ctx)
	if err != nil {
		return err
	}
	if s.end == 0 {
		end, err := r.End(ctx, s.options.End)
		if err != nil {
			return err
		}
		s.end = end
	}
	if !s.placed {
		if cursor, err = s.place(ctx, w, r, cursor); err != nil {
			return err
		}
		s.placed = true
	}
	if s.replay != nil {
		if err := s.replayTo(ctx, w, r, cursor); err != nil {
			return err
		}
	}

	for {
		s.monitor.readFrom(cursor.Position, s.end)
		err := r.Pump(ctx, cursor.Position, s.end, func(ctx context.Context, chunk horizon.Chunk) error {
			return s.commit(ctx, w, chunk, chunk.To)
		})
		resume := resumeAfter(err)
		if resume == 0 {
			return err
		}
		var moved bool
		var failure error
		if cursor, moved, failure = s.startLater(ctx, w, r, resume); !moved {
			return cmp.Or(failure, err)
		}
	}
}

// resumeAfter returns the first ledger after the missing history that an error
// reports, or 0 if it reports none.
func resumeAfter(err error) uint32 {
	if gap, ok := errors.AsType[*horizon.Break](err); ok {
		return gap.Resume
	}
	return 0
}

// open returns the stream's cursor, if it has one, and a reader that never gives up.
func (s *session) open(ctx context.Context) (ledger.Cursor, *horizon.Reader, error) {
	cursor, err := ledger.ReadCursor(ctx, s.listener.db.DB, s.Name)
	if err != nil && !errors.Is(err, ledger.ErrNoStream) {
		return cursor, nil, err
	}
	if cursor.Network != "" {
		s.began = horizon.AfterToken(cursor.Start)
	}
	r, err := s.reader(cursor)
	if err == nil {
		r.Patience, r.Observer = 0, s.monitor
	}
	return cursor, r, err
}

// replayTo reads up to the cursor again, around the gaps that were accepted.
// What follows goes on from the stored anchor, not from where the replay ends.
func (s *session) replayTo(ctx context.Context, w *commit.Writer, r *horizon.Reader, cursor ledger.Cursor) error {
	until := min(cursor.Token, s.end)
	gaps, err := ledger.Gaps(ctx, w.DB.DB, s.Name)
	if err != nil {
		return err
	}
	s.log.Info().Int64("after", s.replay.Token).Int64("through", until).Msg("replaying")
	s.monitor.readFrom(*s.replay, until)
	r.Witness = cursor.Position
	for _, gap := range append(gaps, ledger.Gap{After: until, Through: until}) {
		err := r.Pump(ctx, *s.replay, min(gap.After, until), func(ctx context.Context, chunk horizon.Chunk) error {
			err := s.commit(ctx, w, chunk, ledger.Position{})
			if err == nil {
				*s.replay, s.replayAtOldest = chunk.To, false
			}
			return err
		})
		if s.replayAtOldest && resumeAfter(err) != 0 { // Horizon may have pruned since it named its oldest ledger
			if oldest, failure := r.Start(ctx, Oldest); failure == nil && oldest > s.replay.Token {
				*s.replay = ledger.After(oldest)
				return s.replayTo(ctx, w, r, cursor)
			}
		}
		if err != nil {
			return err
		}
		if gap.Through > s.replay.Token {
			*s.replay = ledger.After(gap.Through)
		}
	}
	s.replay, r.Witness = nil, ledger.Position{}
	return nil
}

func (s *session) commit(ctx context.Context, w *commit.Writer, chunk horizon.Chunk, to ledger.Position) error {
	began := time.Now()
	if err := w.Commit(ctx, commit.Delivery{Items: chunk.Items, After: chunk.After, To: to}); err != nil {
		return err
	}
	s.listener.metrics.PassOver(s.Name, chunk.PassedOver)
	s.monitor.committed(chunk, time.Since(began))
	return nil
}

func (s *session) awaitWatchList(ctx context.Context) error {
	for s.Filter.WatchedAccounts {
		first, err := watch.List(ctx, s.listener.db.DB, s.Name, "", 1)
		if err != nil || len(first) > 0 {
			return err
		}
		s.monitor.wait(filter.ErrEmptyWatchList.Error())
		if err := retry.Sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
