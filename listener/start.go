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
	if s.placed { // it was meant for the stream as it then was
		position = Position{}
	}
	switch {
	case cursor.AfterReset && (position.IsZero() || position == Now):
		position = Oldest // the new chain's first operations are not to be missed either
	case !cursor.AfterReset && !s.began.IsZero():
		position = s.began // the database has lost the stream altogether
	case position.IsZero():
		position = s.Start
	}
	root, err := r.Root(ctx)
	if err != nil {
		return err
	}
	r.Network = root.Network
	if !cursor.AfterReset {
		if err := s.refuseOrphans(ctx, r.Network); err != nil {
			return err
		}
	}
	start, err := s.firstToken(ctx, r, root, position)
	if err != nil {
		return err
	}

	if err := ledger.CreateStream(ctx, w.DB.DB, s.Name, ledger.HorizonStream); err != nil {
		return err
	}
	var isFirst bool
	err = w.DoUnchecked(ctx, func(_ context.Context, t *commit.Transaction) error {
		if isFirst = t.Cursor.Network == "" && t.Cursor.Kind == ledger.HorizonStream; !isFirst {
			return commit.ErrRollBack // another process was first
		}
		t.Cursor.Position, t.Cursor.Start, t.Cursor.Network = ledger.After(start), start, r.Network
		t.Cursor.StartsAtOldest = position == Oldest
		return nil
	})
	if isFirst && err == nil {
		s.placed = true
		s.log.Info().Uint32("ledger", horizon.LedgerOf(start+1)).Str("network", r.Network).Msg("the stream begins")
	}
	return err
}

// firstToken turns a first position into a token that Horizon can serve from. A
// position that is stored can never move back, so one that is mistyped must not be stored.
func (s *session) firstToken(ctx context.Context, r *horizon.Reader, root horizon.Root, position Position) (int64, error) {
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

// refuseOrphans keeps a renamed stream from starting afresh.
func (s *session) refuseOrphans(ctx context.Context, network string) error {
	db := s.listener.db.DB
	stored, err := commit.ReadStored(ctx, db)
	if err != nil {
		return err
	}
	return s.refuseRename(ctx, stored, network, func(stream string) (bool, error) {
		leader, err := lease.LivingLeader(ctx, db, stream)
		return leader != "", err
	})
}

// startLater deals with missing history at the very beginning of a stream that
// has read nothing yet, and reports whether the stream can go on.
//
// Horizon prunes every hour, so a stream that is to begin at the oldest ledger
// may find that one gone. It then begins at the next that is the oldest.
func (s *session) startLater(ctx context.Context, w *commit.Writer, r *horizon.Reader, resume uint32) (ledger.Cursor, bool, error) {
	unread := func(c ledger.Cursor) bool { return c.Token == c.Start && c.Ledger == ledger.After(c.Start).Ledger }
	cursor, err := ledger.ReadCursor(ctx, w.DB.DB, s.Name)
	if err != nil || !unread(cursor) {
		return cursor, false, err
	}
	if !cursor.StartsAtOldest {
		named, err := r.Start(ctx, s.options.Start)
		if err != nil || !s.options.AcceptGap || named != cursor.Start {
			return cursor, false, err
		}
		cursor, err = s.skipTo(ctx, w, int64(resume)<<32)
		return cursor, err == nil, err
	}

	start, err := r.Start(ctx, Oldest)
	if err != nil || start <= cursor.Start || start > s.end {
		return cursor, false, err
	}
	err = w.Do(ctx, func(_ context.Context, t *commit.Transaction) error {
		if unread(t.Cursor) && start > t.Cursor.Start {
			t.Cursor.Position, t.Cursor.Start = ledger.After(start), start
		}
		cursor = t.Cursor
		return nil
	})
	if err == nil {
		s.log.Warn().Uint32("ledger", horizon.LedgerOf(start+1)).Msg("Horizon has pruned the ledger that was its oldest; the stream begins later")
	}
	return cursor, err == nil, err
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
	case start <= cursor.Token && s.options.AcceptGap: // the gap that it names is behind the stream
		return cursor, nil
	case start <= cursor.Token:
		from := ledger.After(max(start, cursor.PrunedToken))
		s.replay, s.replayAtOldest = &from, position == Oldest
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
	if errors.Is(err, errFound) || resumeAfter(err) != 0 {
		return true, nil
	}
	return false, err
}

// skipTo accepts a gap.
func (s *session) skipTo(ctx context.Context, w *commit.Writer, token int64) (cursor ledger.Cursor, err error) {
	by := ledger.Intent{Actor: s.listener.config.Actor, Reason: s.options.Reason}
	err = w.Do(ctx, func(ctx context.Context, t *commit.Transaction) error {
		err := t.Skip(ctx, ledger.After(token), by)
		cursor = t.Cursor
		return err
	})
	if err == nil {
		s.log.Warn().Uint32("resumes_at", horizon.LedgerOf(token+1)).Str("reason", by.Reason).Msg("a gap was accepted; close it with `tidemark backfill`")
	}
	return cursor, err
}
