package maintain

import (
	"context"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/projection"
)

// repairStep is how many rows are rewritten under one hold of the stream's lock.
const repairStep = 5000

// Repair gives a stream's old rows in transfers the values that a migration
// added. The cursor row keeps its place, so it can be interrupted, and several
// processes can run it at once.
func Repair(ctx context.Context, w *commit.Writer) error {
	const (
		load = `select repair_after from tidemark.horizon_cursors where stream_name = $1`
		save = `update tidemark.horizon_cursors set repair_after = nullif($2, '') where stream_name = $1`
	)
	for more := true; more; {
		err := w.DoUnchecked(ctx, func(ctx context.Context, t *commit.Transaction) (err error) {
			if more = t.Cursor.RepairDue; !more {
				return commit.ErrRollBack
			}
			var reached string
			if err := t.QueryRow(ctx, load, t.Cursor.Stream).Scan(&reached); err != nil {
				return err
			}
			if reached, err = projection.RepairTransfers(ctx, t.DB, t.Cursor.Stream, reached, repairStep); err != nil {
				return err
			}
			_, err = t.Exec(ctx, save, t.Cursor.Stream, reached)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
