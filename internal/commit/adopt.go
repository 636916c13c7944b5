package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// Adopt makes this writer's definition the stream's, audited, unless another
// process leads it. Projections that are new to the stream catch up in the same
// transaction, so none ever misses an event.
func (w *Writer) Adopt(ctx context.Context, actor string) error {
	return w.DoUnchecked(ctx, func(ctx context.Context, t *Transaction) error {
		stream := t.Cursor.Stream
		if t.Cursor.Kind != w.Rules.Kind {
			return fault.Halt("stream %q is stored as a %s stream; use another name", stream, t.Cursor.Kind)
		}
		stored, err := ReadDefinition(ctx, t.DB, stream)
		if err != nil {
			return err
		}
		leader, err := lease.Leader(ctx, t.DB, stream)
		if err != nil {
			return err
		}
		if t.Cursor.Retired || stored != nil && leader != "" && leader != w.Holder {
			if err := w.approve(ctx, t.Batch); err != nil {
				return err
			}
			return ErrRollBack
		}

		mine := w.Rules.Definition()
		if stored != nil {
			if mine.Retired, err = w.Rules.retire(stored); err != nil {
				return err
			}
			if mine.Joined, err = t.catchUp(ctx, stored); err != nil {
				return err
			}
			if mine.Digest() == stored.Digest() {
				return ErrRollBack
			}
		}
		const store = `update tidemark.horizon_cursors set definition = $2, definition_version = definition_version + 1 where stream_name = $1`
		if _, err := t.Exec(ctx, store, stream, mine.encode()); err != nil {
			return err
		}
		return ledger.Audit(ctx, t.DB, stream, "stream.define", ledger.Intent{Actor: actor, Reason: "the configuration defines the stream"}, mine)
	})
}

// retire returns the projections that the stream once had and no longer runs.
// One that is merely left out would silently miss events, so it is refused.
func (r *Rules) retire(stored *Definition) ([]string, error) {
	mine := r.Definition()
	retired := slices.DeleteFunc(slices.Clone(stored.Retired), mine.Has)
	for _, p := range stored.Projections {
		switch {
		case mine.Has(p.Name):
		case slices.Contains(r.Retired, p.Name):
			retired = append(retired, p.Name)
		default:
			return nil, fault.Halt("%w for stream %q: it has the projection %q, which this configuration lacks; add it, or list it with `retired: true`",
				ErrOtherDefinition, r.Stream, p.Name)
		}
	}
	return retired, nil
}

// catchUp starts the projections that are new to a stream with history, and
// returns where each projection joined.
func (t *Transaction) catchUp(ctx context.Context, stored *Definition) (map[string]int64, error) {
	joined := map[string]int64{}
	for i := range t.writer.Rules.Projections {
		switch p := &t.writer.Rules.Projections[i]; {
		case stored.Joined[p.Name] > 0 && stored.Has(p.Name):
			joined[p.Name] = stored.Joined[p.Name]
		case stored.Has(p.Name) || t.Cursor.FeedPosition == 0:
		case p.Start == projection.FromNow:
			joined[p.Name] = t.Cursor.FeedPosition
		case p.Start == projection.FromOldest:
			if err := t.fill(ctx, p, p.IsBuiltIn() || slices.Contains(stored.Retired, p.Name)); err != nil {
				return nil, err
			}
		case slices.Contains(stored.Retired, p.Name):
			return nil, fault.Halt("%w for stream %q: its projection %q is retired; remove it, or bring it back with `start: oldest` or `start: now`",
				ErrOtherDefinition, t.Cursor.Stream, p.Name)
		default:
			return nil, fault.Usage("projection %q is new to stream %q, which has history: give it `start: oldest` to catch up from the ledger, or `start: now`",
				p.Name, t.Cursor.Stream)
		}
	}
	return joined, nil
}

func (t *Transaction) fill(ctx context.Context, p *projection.Projection, mayHaveRows bool) error {
	if p.Order != projection.AnyOrder {
		unresolved, err := quarantine.Heads(ctx, t.Batch, quarantine.WholeStream, nil, nil)
		if err != nil {
			return err
		}
		if len(unresolved) > 0 {
			return fault.Halt("projection %q depends on order and cannot catch up past quarantine entry %d; replay or discard the unresolved entries first",
				p.Name, unresolved[0].ID)
		}
	}
	_, err := t.Rebuild(ctx, p, mayHaveRows, nil)
	return err
}

// beginner is a pool, or a transaction to nest in.
type beginner interface {
	Begin(context.Context) (pgx.Tx, error)
}

// CheckProjections tries each SQL projection against the database, and keeps nothing.
func (r *Rules) CheckProjections(ctx context.Context, db beginner, schema string) error {
	// Classes 08, 40, 53, 55, 57 and 58 speak of the server's state, not of the SQL.
	passing := []string{"08", "40", "53", "55", "57", "58"}
	for _, p := range r.Projections {
		if p.IsBuiltIn() {
			continue
		}
		err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			if err := p.Check(ctx, ledger.InTx(tx, schema), r.Stream); err != nil {
				return fmt.Errorf("stream %q, projection %q: %w", r.Stream, p.Name, err)
			}
			return ErrRollBack
		})
		if pg, ok := errors.AsType[*pgconn.PgError](err); ok && !slices.Contains(passing, pg.Code[:2]) {
			return fault.Usage("%w", err)
		}
		if !errors.Is(err, ErrRollBack) {
			return err
		}
	}
	return nil
}
