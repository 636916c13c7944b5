package migrations

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/fault"
)

// VersionError reports a database whose schema is not this build's.
type VersionError struct {
	Schema   string // the schema's name
	Database int    // the version that it has; zero if it has no Tidemark tables
	Binary   int    // the version that this build needs, which is [Latest]
}

func (e *VersionError) Error() string {
	switch {
	case e.Database > e.Binary:
		return fmt.Sprintf("the database is newer than this binary: "+
			"schema %q is at version %d and this build knows %d; upgrade Tidemark", e.Schema, e.Database, e.Binary)
	case e.Database == 0:
		return fmt.Sprintf("the database has no Tidemark tables in schema %q; "+
			"check the database URL, or run %s", e.Schema, fault.Migrate)
	default:
		return fmt.Sprintf("schema %q is at version %d and this build needs %d; run %s",
			e.Schema, e.Database, e.Binary, fault.Migrate)
	}
}

// EncodingError reports a database or a session that would garble the chain's text.
type EncodingError struct {
	Setting  string // server_encoding or client_encoding
	Encoding string // the value that it has, in place of UTF8
}

func (e *EncodingError) Error() string {
	remedy := "add client_encoding=UTF8 to the database URL"
	if e.Setting == "server_encoding" {
		remedy = "use a database that was created with ENCODING 'UTF8'"
	}
	return fmt.Sprintf("%s is %s, which would garble memos and other text; %s", e.Setting, e.Encoding, remedy)
}

// Check returns nil if this build can use the schema as it is. It returns a [*VersionError] if the schema is not at
// [Latest], and an [*EncodingError] if text would be garbled. It writes nothing.
func Check(ctx context.Context, db DB, schema string) error {
	return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		found, err := inspect(ctx, tx, schema)
		if err == nil && found.version != Latest() {
			return &VersionError{schema, found.version, Latest()}
		}
		return err
	})
}

// The names of the table that lists the applied migrations. Other tools use the
// usual one too, so it is taken only in a schema that Tidemark itself creates.
const (
	usualVersionTable = "schema_migrations"
	guestVersionTable = "tidemark_migrations"
)

// installation is what a database has of Tidemark.
type installation struct {
	schemaExists bool
	versionTable string // the name that it has, or will have
	version      int    // 0 before the first migration
}

// inspect checks the encoding, and reads what the schema has.
func inspect(ctx context.Context, tx pgx.Tx, schema string) (found installation, err error) {
	const look = `
		select exists (select from pg_namespace where nspname = $1),
		       exists (select from pg_tables where schemaname = $1 and tablename = $2),
		       (select count(*) = 2 from pg_tables where schemaname = $1 and tablename in ($3, 'horizon_cursors'))`
	if err := checkEncoding(ctx, tx); err != nil {
		return found, err
	}
	var hasGuest, hasUsual bool
	row := tx.QueryRow(ctx, look, schema, guestVersionTable, usualVersionTable)
	if err := row.Scan(&found.schemaExists, &hasGuest, &hasUsual); err != nil {
		return found, err
	}
	found.versionTable = usualVersionTable
	if hasGuest || found.schemaExists && !hasUsual {
		found.versionTable = guestVersionTable
	}
	if hasGuest || hasUsual {
		table := pgx.Identifier{schema, found.versionTable}.Sanitize()
		err = tx.QueryRow(ctx, `select coalesce(max(version), 0) from `+table).Scan(&found.version)
	}
	return found, err
}

// checkEncoding accepts SQL_ASCII too, which passes bytes on as they are.
func checkEncoding(ctx context.Context, tx pgx.Tx) error {
	for _, setting := range []string{"server_encoding", "client_encoding"} {
		var encoding string
		if err := tx.QueryRow(ctx, `select current_setting($1)`, setting).Scan(&encoding); err != nil {
			return err
		}
		if encoding != "UTF8" && encoding != "SQL_ASCII" {
			return &EncodingError{setting, encoding}
		}
	}
	return nil
}
