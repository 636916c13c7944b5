package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/source"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/lease"
	"github.com/tidemark/tidemark/internal/store/watch"
	"github.com/tidemark/tidemark/internal/streams"
)

// session is one run's work on one stream. What it has done of the run's
// options outlasts a fault and the loss of the lease.
type session struct {
	*stream
	options Options

	placed           bool            // options.Start has been dealt with
	replay           *chain.Bookmark // how far a replay has got, until it is over
	replayAtOldest   bool            // the replay is to begin at the oldest ledger, and has read nothing yet
	end              int64           // options.End as a token, once it is known
	began            source.Position // where the stream began, as the database last had it
	definitionStored bool
}

// run works until the end, a halt or a usage error. After anything else it
// starts again from the database's cursor, never from memory.
func (s *session) run(ctx context.Context) error {
	delays := retry.NewBackoff(50*time.Millisecond, 3*time.Second)
	s.monitor.takeOver()
	for began, outwaited := time.Now(), false; ; began = time.Now() {
		s.definitionStored = false
		err := s.attempt(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, commit.ErrOtherDefinition) && s.definitionStored:
			// Someone stored another definition while the stream looked unled.
		case errors.Is(err, commit.ErrOtherDefinition) && s.bounded() && !outwaited:
			outwaited = true                                // the leader may have just died
			_, _ = lease.LivingLeader(ctx, s.DB.DB, s.Name) // the next attempt meets any error again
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
	w := s.Writer()
	w.RetryTimeout, w.OnFault = 0, s.monitor.commitFault
	logAndNotify := w.OnCommit
	w.OnCommit = func(report commit.Report) {
		logAndNotify(report)
		s.monitor.locked(func() { s.monitor.count(nil) }) // each part of a slow batch is progress
	}
	if s.Name != streams.Pushed {
		if err := s.begin(ctx, w); err != nil {
			return err
		}
	}
	if err := s.StoreDefinition(ctx, w, false); err != nil {
		return err
	}
	s.definitionStored = true

	var maintenance sync.WaitGroup
	defer maintenance.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !s.bounded() {
		maintenance.Go(func() { s.runMaintenance(ctx) })
	}
	if s.Name == streams.Pushed {
		s.monitor.CaughtUp()
		<-ctx.Done()
		return nil
	}
	return s.read(ctx, w)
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
		s.monitor.readFrom(cursor.Bookmark, s.end)
		err := r.ReadBatches(ctx, cursor.Bookmark, s.end, func(ctx context.Context, chunk source.Chunk) error {
			return s.commit(ctx, w, chunk, chunk.To)
		})
		resume := source.ResumeAfter(err)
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

// open returns the stream's cursor, if it has one, and a reader that never gives up.
func (s *session) open(ctx context.Context) (store.Cursor, *source.Reader, error) {
	cursor, err := store.ReadCursor(ctx, s.DB.DB, s.Name)
	if err != nil && !errors.Is(err, store.ErrNoStream) {
		return cursor, nil, err
	}
	if cursor.Network != "" {
		s.began = source.AfterToken(cursor.Start)
	}
	r, err := s.Reader(cursor)
	if err == nil {
		r.RetryTimeout, r.Observer = 0, s.monitor
	}
	return cursor, r, err
}

// replayTo reads up to the cursor again, around the gaps that were accepted.
// What follows goes on from the stored anchor, not from where the replay ends.
func (s *session) replayTo(ctx context.Context, w *commit.Writer, r *source.Reader, cursor store.Cursor) error {
	until := min(cursor.Token, s.end)
	gaps, err := store.Gaps(ctx, w.DB.DB, s.Name)
	if err != nil {
		return err
	}
	s.Log.Info().Int64("after", s.replay.Token).Int64("through", until).Msg("replaying")
	s.monitor.readFrom(*s.replay, until)
	r.StoredBookmark = cursor.Bookmark
	for _, gap := range append(gaps, store.Gap{After: until, Through: until}) {
		err := r.ReadBatches(ctx, *s.replay, min(gap.After, until), func(ctx context.Context, chunk source.Chunk) error {
			err := s.commit(ctx, w, chunk, chain.Bookmark{})
			if err == nil {
				*s.replay, s.replayAtOldest = chunk.To, false
			}
			return err
		})
		if s.replayAtOldest && source.ResumeAfter(err) != 0 { // Horizon may have pruned since it named its oldest ledger
			if oldest, failure := r.Start(ctx, source.Oldest); failure == nil && oldest > s.replay.Token {
				*s.replay = chain.After(oldest)
				return s.replayTo(ctx, w, r, cursor)
			}
		}
		if err != nil {
			return err
		}
		if gap.Through > s.replay.Token {
			*s.replay = chain.After(gap.Through)
		}
	}
	s.replay, r.StoredBookmark = nil, chain.Bookmark{}
	return nil
}

func (s *session) commit(ctx context.Context, w *commit.Writer, chunk source.Chunk, to chain.Bookmark) error {
	began := time.Now()
	results, err := w.Commit(ctx, commit.Delivery{Items: chunk.Items, After: chunk.After, To: to})
	if err != nil {
		return err
	}
	s.Metrics.PassOver(s.Name, chunk.PassedOver)
	s.monitor.committed(chunk, results, time.Since(began))
	return nil
}

func (s *session) awaitWatchList(ctx context.Context) error {
	for s.Rules.Filter.WatchedAccounts {
		first, err := watch.List(ctx, s.DB.DB, s.Name, "", 1)
		if err != nil || len(first) > 0 {
			return err
		}
		s.monitor.wait(watch.EmptyError{}.Error())
		if err := retry.Sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
