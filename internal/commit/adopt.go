package commit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
)

// Adopt makes this writer's definition the stream's, audited. Projections that
// are new to the stream catch up in the same transaction, so none ever misses
// an event.
//
// It stores nothing if the definition was superseded while this process ran,
// or, unless overruleLeader is set, if another process leads the stream. It
// then only checks that the writer can work under the stored definition.
func (w *Writer) Adopt(ctx context.Context, actor string, overruleLeader bool) error {
	return w.DoUnchecked(ctx, func(ctx context.Context, t *Transaction) (err error) {
		stored := Stored{Cursor: t.Cursor}
		if stored.Definition, err = ReadDefinition(ctx, t.DB, stored.Stream); err != nil {
			return err
		}
		superseded, err := w.Process.Superseded(ctx, t.DB, w.Rules, stored)
		if err != nil {
			return err
		}
		leader, err := lease.Leader(ctx, t.DB, stored.Stream)
		if err != nil {
			return err
		}
		ledByAnother := leader != "" && leader != w.Process.Holder
		if superseded || stored.Definition != nil && ledByAnother && !overruleLeader {
			if err := w.approve(ctx, t.Batch); err != nil {
				return err
			}
			return ErrRollBack
		}
		if err := w.Rules.CheckTakeover(ctx, t.DB, stored); err != nil {
			return err
		}
		return t.define(ctx, stored, actor)
	})
}

func (t *Transaction) define(ctx context.Context, stored Stored, actor string) error {
	// The version is a time and no counter, so that it names one definition even across a restore.
	const (
		store = `
			update tidemark.horizon_cursors set definition = $2,
			    definition_version = greatest(definition_version + 1, extract(epoch from clock_timestamp()) * 1000000)
			where stream_name = $1 returning definition_version`
		noteChange = `
			insert into tidemark.definition_changes
				(stream_name, changed_at, process_started_at, replaced, stored, ledger, narrowed)
			values ($1, $2, $3, $4, $5, $6, $7)`
	)
	mine, old := t.writer.Rules.Definition(), stored.Definition
	if old != nil {
		if err := t.catchUp(ctx, mine, stored); err != nil {
			return err
		}
		if mine.Digest() == old.Digest() {
			return ErrRollBack
		}
	}
	var version int64
	if err := t.QueryRow(ctx, store, stored.Stream, mine.encode()).Scan(&version); err != nil {
		return err
	}
	if old != nil {
		startedAt, err := t.writer.Process.StartedAt(ctx, t.DB)
		if err != nil {
			return err
		}
		narrowed := ""
		if stored.Kind == ledger.HorizonStream {
			narrowed = strings.Join(mine.narrows(old), "; ")
		}
		_, err = t.Exec(ctx, noteChange, stored.Stream, time.UnixMicro(version), startedAt,
			old.Digest(), mine.Digest(), stored.Ledger+1, narrowed)
		if err != nil {
			return err
		}
	}
	by := ledger.Intent{Actor: actor, Reason: "the configuration defines the stream"}
	return ledger.Audit(ctx, t.DB, stored.Stream, "stream.define", by, mine)
}

// catchUp starts the projections that are new to a stream with history. It
// notes in the new definition where each joined, and which are retired.
func (t *Transaction) catchUp(ctx context.Context, mine *Definition, stored Stored) error {
	mine.Retired, mine.Joined = slices.DeleteFunc(slices.Clone(stored.Definition.Retired), mine.Has), map[string]int64{}
	for _, p := range stored.Definition.Projections {
		if !mine.Has(p.Name) {
			mine.Retired = append(mine.Retired, p.Name)
		} else if joined := stored.Definition.Joined[p.Name]; joined > 0 {
			mine.Joined[p.Name] = joined
		}
	}
	for _, p := range t.writer.Rules.joining(stored) {
		if p.Start == projection.FromNow {
			mine.Joined[p.Name] = stored.FeedPosition
		} else if _, err := t.Rebuild(ctx, p, stored.mayHaveRows(p), nil); err != nil {
			return err
		}
	}
	return nil
}

// Narrowing is a change of a stream's definition that made it keep less.
type Narrowing struct {
	Ledger uint32    `json:"ledger"` // the first that was read under the narrower definition
	At     time.Time `json:"at"`
	Detail string    `json:"detail"`
}

// Narrowings returns a stream's ten newest narrowings, newest first.
func Narrowings(ctx context.Context, db ledger.DB, stream string) ([]Narrowing, error) {
	const query = `
		select ledger, changed_at, narrowed from tidemark.definition_changes
		where stream_name = $1 and narrowed <> '' order by changed_at desc limit 10`
	return pgx.CollectRows(db.Query(ctx, query, stream), pgx.RowToStructByPos[Narrowing])
}
