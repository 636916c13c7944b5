// Package migrations creates and upgrades Tidemark's Postgres schema.
//
// Each migration is a numbered SQL file embedded in the binary. [Apply] runs
// the missing ones in a single transaction under an advisory lock, so replicas
// may start at once and an interrupted upgrade leaves nothing behind.
package migrations

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
)

//go:embed *.sql
var files embed.FS

// DB is a pgx pool or connection.
type DB interface {
	BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error)
}

// VersionError reports a database whose schema is not this build's.
type VersionError struct {
	Schema           string
	Database, Binary int
}

func (e *VersionError) Error() string {
	switch {
	case e.Database > e.Binary:
		return fmt.Sprintf("the database is newer than this binary: schema %q is at version %d and this build knows %d; upgrade Tidemark",
			e.Schema, e.Database, e.Binary)
	case e.Database == 0:
		return fmt.Sprintf("the database has no Tidemark tables in schema %q; check the database URL, or run `tidemark migrate`", e.Schema)
	default:
		return fmt.Sprintf("schema %q is at version %d and this build needs %d; run `tidemark migrate`", e.Schema, e.Database, e.Binary)
	}
}

// Latest is the schema version that this build works with.
func Latest() int { return len(names()) }

func names() []string {
	sorted, _ := fs.Glob(files, "*.sql") // fails only for a bad pattern
	return sorted
}

// Apply brings the schema to [Latest] and returns how many migrations it ran.
// A newer database is refused with a [*VersionError].
func Apply(ctx context.Context, db DB, schema string) (ran int, err error) {
	err = pgx.BeginTxFunc(ctx, db, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		ran, err = ApplyIn(ctx, tx, schema)
		return err
	})
	return ran, err
}

// ApplyIn is [Apply] inside the caller's transaction.
func ApplyIn(ctx context.Context, tx pgx.Tx, schema string) (ran int, err error) {
	if _, err := tx.Exec(ctx, `select pg_advisory_xact_lock(hashtext('tidemark migrations'), hashtext($1))`, schema); err != nil {
		return 0, err
	}
	current, err := version(ctx, tx, schema)
	switch {
	case err != nil || current == Latest():
		return 0, err
	case current > Latest():
		return 0, &VersionError{schema, current, Latest()}
	}
	var searchPath string
	if err := tx.QueryRow(ctx, `show search_path`).Scan(&searchPath); err != nil {
		return 0, err
	}
	if err := enter(ctx, tx, schema); err != nil {
		return 0, err
	}
	for i, name := range names()[current:] {
		script, err := files.ReadFile(name)
		if err != nil {
			return 0, err
		}
		if _, err := tx.Exec(ctx, string(script)); err != nil {
			return 0, fmt.Errorf("migration %s: %w", name, err)
		}
		if _, err := tx.Exec(ctx, `insert into schema_migrations (version) values ($1)`, current+i+1); err != nil {
			return 0, err
		}
	}
	_, err = tx.Exec(ctx, `select set_config('search_path', $1, true)`, searchPath)
	return Latest() - current, err
}

// Check returns a [*VersionError] unless the schema is at [Latest]. It writes nothing.
func Check(ctx context.Context, db DB, schema string) error {
	return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		current, err := version(ctx, tx, schema)
		if err == nil && current != Latest() {
			return &VersionError{schema, current, Latest()}
		}
		return err
	})
}

func version(ctx context.Context, tx pgx.Tx, schema string) (current int, err error) {
	var exists bool
	const find = `select exists (select from pg_tables where schemaname = $1 and tablename = 'schema_migrations')`
	if err := tx.QueryRow(ctx, find, schema).Scan(&exists); err != nil || !exists {
		return 0, err
	}
	table := pgx.Identifier{schema, "schema_migrations"}.Sanitize()
	err = tx.QueryRow(ctx, `select coalesce(max(version), 0) from `+table).Scan(&current)
	return current, err
}

// enter makes the schema the transaction's default. It creates the schema only
// when it is missing, because IF NOT EXISTS needs a privilege on the database
// that the owner of a ready-made schema may lack.
func enter(ctx context.Context, tx pgx.Tx, schema string) error {
	var exists bool
	if err := tx.QueryRow(ctx, `select exists (select from pg_namespace where nspname = $1)`, schema).Scan(&exists); err != nil {
		return err
	}
	quoted := pgx.Identifier{schema}.Sanitize()
	script := `set local search_path = ` + quoted + `, pg_temp`
	if !exists {
		script = `create schema ` + quoted + `; ` + script
	}
	_, err := tx.Exec(ctx, script)
	return err
}
