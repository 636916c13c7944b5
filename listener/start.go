package listener

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

// begin gives a new stream its network and its position, before anything else
// happens. From then on a restart resumes, whatever `now` means by then.
func (s *session) begin(ctx context.Context, w *commit.Writer) error {
	cursor, r, err := s.open(ctx)
	if err != nil || cursor.Network != "" || cursor.Retired {
		return err
	}
	position := s.options.Start
	switch {
	case cursor.AfterReset && (position.IsZero() || position == Now):
		position = Oldest // the new chain's first operations are not to be missed either
	case !cursor.AfterReset && !s.began.IsZero():
		position = s.began // the database has lost the stream altogether
	case position.IsZero():
		position = s.Start
	}
	if !cursor.AfterReset {
		if err := s.refuseOrphans(ctx); err != nil {
			return err
		}
	}
	start, err := s.firstToken(ctx, r, position)
	if err != nil {
		return err
	}

	if err := ledger.CreateStream(ctx, w.DB.DB, s.Name, ledger.HorizonStream); err != nil {
		return err
	}
	err = w.DoUnchecked(ctx, func(_ context.Context, t *commit.Transaction) error {
		if s.placed = t.Cursor.Network == "" && t.Cursor.Kind == ledger.HorizonStream; !s.placed {
			return commit.ErrRollBack // another process was first
		}
		t.Cursor.Position, t.Cursor.Start, t.Cursor.Network = ledger.After(start), start, r.Network
		return nil
	})
	if s.placed = s.placed && err == nil; s.placed {
		s.options.Start = Position{}
		s.log.Info().Uint32("ledger", horizon.LedgerOf(start+1)).Str("network", r.Network).Msg("the stream begins")
	}
	return err
}

// firstToken turns a first position into a token that Horizon can serve from,
// and binds the reader to the network. A position that is stored can never
// move back, so one that is mistyped must not be stored.
func (s *session) firstToken(ctx context.Context, r *horizon.Reader, position Position) (int64, error) {
	root, err := r.Root(ctx)
	if err != nil {
		return 0, err
	}
	r.Network = root.Network
	start, err := r.Start(ctx, position)
	if err != nil {
		return 0, err
	}
	end, err := r.End(ctx, s.options.End)
	if err != nil {
		return 0, err
	}
	if end < start-1 || end < start && position == Now {
		return 0, fault.Usage("stream %q is new and would start at %s, past --end-cursor %s; give a --start-cursor", s.Name, position, s.options.End)
	}

	first := horizon.LedgerOf(start + 1)
	for root.Latest+1 < first && position != Now {
		s.monitor.wait(fmt.Sprintf("the start, ledger %d, has not closed yet; Horizon's newest is %d", first, root.Latest))
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return 0, err
		}
		if root, err = r.Root(ctx); err != nil {
			return 0, err
		}
	}
	if first < root.Oldest && !s.options.AcceptGap {
		if oldest, err := r.Oldest(ctx); err != nil {
			return 0, err
		} else if first < oldest {
			return 0, fault.Halt("history has a gap: ledgers %d to %d are missing (pruned, or never ingested); "+
				"add an endpoint that has them, or start at `oldest` or `ledger:%d`", first, oldest-1, oldest)
		}
	}
	return start, nil
}

// refuseOrphans keeps a renamed stream from starting afresh and skipping its downtime.
func (s *session) refuseOrphans(ctx context.Context) error {
	db := s.listener.db.DB
	cursors, err := ledger.ReadCursors(ctx, db)
	if err != nil {
		return err
	}
	for _, other := range cursors {
		if _, err := s.listener.stream(other.Stream); err == nil || other.Kind != ledger.HorizonStream || other.Retired {
			continue
		}
		if leader, err := lease.LivingLeader(ctx, db, other.Stream); err != nil {
			return err
		} else if leader == "" {
			return fault.Halt("stream %q is new, while the stored stream %q is not in the configuration and nobody leads it; "+
				"if it was renamed, restore its name, else run `tidemark stream retire --stream %s --reason …`", s.Name, other.Stream, other.Stream)
		}
	}
	return nil
}

// place acts on a start that is given for a stream with a cursor, and returns
// the cursor to go on from.
func (s *session) place(ctx context.Context, w *commit.Writer, r *horizon.Reader, cursor ledger.Cursor) (ledger.Cursor, error) {
	position := s.options.Start
	if position.IsZero() || position == Now {
		return cursor, nil
	}
	start, err := r.Start(ctx, position)
	if position == Oldest {
		start = max(start, cursor.Start)
	}
	switch {
	case err != nil:
		return cursor, err
	case start < cursor.Start-1 || start < cursor.Start && cursor.Start&4095 != 0:
		return cursor, fault.Usage("--start-cursor %s lies before the start of stream %q, in ledger %d; add earlier history with `tidemark backfill`",
			position, s.Name, horizon.LedgerOf(cursor.Start+1))
	case start <= cursor.Token:
		from := ledger.After(max(start, cursor.PrunedToken))
		s.replay = &from
		s.options.AcceptGap = s.options.AcceptGap && position == Oldest // a jump to a fixed place was made before
		return cursor, nil
	case position == Oldest: // an endpoint with more history may only be down; if none has it, reading halts
		return cursor, nil
	}

	if between, err := anyBetween(ctx, r, cursor.Position, start); err != nil || !between {
		return cursor, err
	}
	if !s.options.AcceptGap {
		return cursor, fault.Halt("--start-cursor %s is ahead of the cursor, and would leave a gap from ledger %d to %d; "+
			"leave it out to resume, or add `--accept-gap --reason …`", position, cursor.Ledger+1, horizon.LedgerOf(start-1))
	}
	root, err := r.Root(ctx)
	if err != nil {
		return cursor, err
	}
	if horizon.LedgerOf(start) > root.Latest+1 {
		return cursor, fault.Usage("--start-cursor %s is past Horizon's newest ledger, %d", position, root.Latest)
	}
	return s.skipTo(ctx, w, start)
}

var errFound = errors.New("an operation lies in between")

// anyBetween reports whether the stream would keep an operation up to a token,
// or cannot know.
func anyBetween(ctx context.Context, r *horizon.Reader, from ledger.Position, until int64) (bool, error) {
	err := r.Read(ctx, from, until, func(chunk horizon.Chunk) error {
		if len(chunk.Items) > 0 {
			return errFound
		}
		return nil
	})
	if gap, _ := errors.AsType[*horizon.Break](err); errors.Is(err, errFound) || gap != nil && gap.Resume != 0 {
		return true, nil
	}
	return false, err
}

// skipTo accepts a gap, once in a run.
func (s *session) skipTo(ctx context.Context, w *commit.Writer, token int64) (cursor ledger.Cursor, err error) {
	by := ledger.Intent{Actor: s.listener.config.Actor, Reason: s.options.Reason}
	err = w.Do(ctx, func(ctx context.Context, t *commit.Transaction) error {
		err := t.Skip(ctx, ledger.After(token), by)
		cursor = t.Cursor
		return err
	})
	if err == nil {
		s.options.AcceptGap = false
		s.log.Warn().Uint32("resumes_at", horizon.LedgerOf(token+1)).Str("reason", by.Reason).Msg("a gap was accepted; close it with `tidemark backfill`")
	}
	return cursor, err
}
