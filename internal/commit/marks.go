package commit

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/migrations"
)

// Each commit leaves its writer's mark, by which a retry can tell whether a COMMIT
// with a lost answer took effect. The mark also states the schema version that
// was written, so that the database can refuse a writer that is too old.

func (w *Writer) queueMark(statements *pgx.Batch) {
	const setMark = `
		with moved as (
			update tidemark.commit_marks set mark = $2, moved_at = now() where writer = $1 and ctid = $4 returning ctid
		), added as (
			insert into tidemark.commit_marks (writer, mark, schema_version)
			select $1, $2, $3 where not exists (select from moved)
			on conflict (writer) do update set mark = excluded.mark, moved_at = now() returning ctid
		)
		select ctid from moved union all select ctid from added`
	statements.Queue(setMark, w.id, w.mark, migrations.Latest(), w.markAddress).
		QueryRow(func(row pgx.Row) error { return row.Scan(&w.markAddress) })
}

func (w *Writer) findMark(ctx context.Context, tx postgres.Tx) (found bool, err error) {
	const query = `select exists (select from tidemark.commit_marks where writer = $1 and mark = $2)`
	err = tx.QueryRow(ctx, query, w.id, w.mark).Scan(&found)
	return found, err
}

// ForgetMarks deletes the marks of writers that have long been silent.
func ForgetMarks(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `delete from tidemark.commit_marks where moved_at < now() - interval '1 day'`)
	return err
}
