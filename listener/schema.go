package listener

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/maintain"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/migrations"
)

// Migrate brings the schema up to date, fills in what that adds to old rows,
// and returns how many migrations it took. It can be interrupted and run again.
// [Listener.Run] does all this by itself.
func (l *Listener) Migrate(ctx context.Context) (int, error) {
	ran, err := l.migrateSchema(ctx)
	if err != nil {
		return ran, err
	}
	return ran, l.repair(ctx)
}

func (l *Listener) migrateSchema(ctx context.Context) (int, error) {
	waiting := time.AfterFunc(5*time.Second, func() {
		l.log.Warn().Msg("the migration is waiting, most likely for a lock that a backup or a long transaction holds")
	})
	defer waiting.Stop()
	ran, err := migrations.Apply(ctx, l.db.Pgx, l.config.Schema)
	return ran, l.noteSchema(err)
}

// repair fills in the old rows of every stream in the database, retired ones too.
func (l *Listener) repair(ctx context.Context) error {
	cursors, err := ledger.ReadCursors(ctx, l.db.DB)
	if err != nil {
		return err
	}
	for _, cursor := range cursors {
		if !cursor.RepairDue {
			continue
		}
		s, err := l.storedStream(cursor.Stream)
		if err != nil {
			return err
		}
		l.log.Info().Str("stream", cursor.Stream).Msg("filling in the new columns of old transfers")
		if err := maintain.Repair(ctx, s.writer()); err != nil {
			return fmt.Errorf("filling in the old transfers of stream %q: %w", cursor.Stream, err)
		}
	}
	return nil
}

// CheckSchema fails unless the schema is the one that this build works with.
func (l *Listener) CheckSchema(ctx context.Context) error {
	return l.noteSchema(migrations.Check(ctx, l.db.Pgx, l.config.Schema))
}

// noteSchema marks the errors that no retry can cure.
func (l *Listener) noteSchema(err error) error {
	version, _ := errors.AsType[*migrations.VersionError](err)
	switch {
	case err == nil:
		l.migrated.Store(true)
	case version != nil && version.Database > version.Binary:
		return fault.Halt("%w", err)
	case errors.As(err, new(*migrations.EncodingError)):
		return fault.Usage("%w", err)
	}
	return err
}

// schemaVersion returns the database's version, which is 0 before the first
// migration. It fails if this build cannot work with it even after migrating.
func (l *Listener) schemaVersion(ctx context.Context) (int, error) {
	err := migrations.Check(ctx, l.db.Pgx, l.config.Schema)
	if version, ok := errors.AsType[*migrations.VersionError](err); ok && version.Database < version.Binary {
		return version.Database, nil
	}
	if err != nil {
		return 0, l.noteSchema(err)
	}
	return migrations.Latest(), nil
}
