package maintain

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/ledger"
)

// archived lists the tables whose rows belong to one chain. The watch list and
// the audit log outlive a reset.
var archived = []string{
	"horizon_cursors", "horizon_events", "event_quarantine", "event_rejections", "stream_gaps", "feed_readers",
	"transfers", "contract_calls", "bonds", "identities",
}

// Reset moves a stream's rows to a retired stream, whose name it returns, and
// leaves the stream ready to start on a new chain.
func Reset(ctx context.Context, w *commit.Writer, by ledger.Intent) (archive string, err error) {
	const restart = `
		insert into tidemark.horizon_cursors (stream_name, kind, definition, definition_version, after_reset)
		select $1, kind, definition - 'joined', definition_version + 1, true from tidemark.horizon_cursors where stream_name = $2`
	err = whenUnled(ctx, w, func(ctx context.Context, t *commit.Transaction) error {
		stream := t.Cursor.Stream
		archive = fmt.Sprintf("%s@%s", stream, time.Now().UTC().Format("20060102T150405.000Z"))
		var statements pgx.Batch
		for _, table := range archived {
			statements.Queue(`update tidemark.`+table+` set stream_name = $2 where stream_name = $1`, stream, archive)
		}
		statements.Queue(restart, stream, archive)
		statements.Queue(retire, archive)
		statements.Queue(forgetNarrowings, stream)
		t.Alive(24 * time.Hour) // renaming takes as long as the stream is large
		if err := t.Send(ctx, &statements); err != nil {
			return err
		}
		return ledger.Audit(ctx, t.DB, stream, "stream.reset", by, map[string]string{"archive": archive})
	})
	return archive, err
}

const (
	retire           = `update tidemark.horizon_cursors set retired_at = now() where stream_name = $1`
	forgetNarrowings = `update tidemark.definition_changes set narrowed = '' where stream_name = $1`
)

// Retire ends a stream for good, and keeps its rows.
func Retire(ctx context.Context, w *commit.Writer, by ledger.Intent) error {
	return whenUnled(ctx, w, func(ctx context.Context, t *commit.Transaction) error {
		if _, err := t.Exec(ctx, retire, t.Cursor.Stream); err != nil {
			return err
		}
		return ledger.Audit(ctx, t.DB, t.Cursor.Stream, "stream.retire", by, map[string]string{"cursor": fmt.Sprint(t.Cursor.Token)})
	})
}

// whenUnled runs work on a Horizon stream that nobody leads.
func whenUnled(ctx context.Context, w *commit.Writer, work func(context.Context, *commit.Transaction) error) error {
	stream := w.Rules.Stream
	if leader, err := lease.LivingLeader(ctx, w.DB.DB, stream); err != nil {
		return err
	} else if leader != "" {
		return fault.Halt("stream %q is running on %s; stop it first", stream, leader)
	}
	return w.DoUnchecked(ctx, func(ctx context.Context, t *commit.Transaction) error {
		if t.Cursor.Kind != ledger.HorizonStream || t.Cursor.Retired {
			return fault.Usage("stream %q is retired, or does not read Horizon", stream)
		}
		if err := work(ctx, t); err != nil {
			return err
		}
		return lease.Forget(ctx, t.DB, stream)
	})
}
