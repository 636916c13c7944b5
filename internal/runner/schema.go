package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/job"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/migrations"
)

// Migrate brings the schema up to date, fills in what that adds to old rows,
// and returns how many migrations it took. It can be interrupted and run again.
// [Runner.Run] does all this by itself.
func (r *Runner) Migrate(ctx context.Context) (int, error) {
	ran, err := r.migrateSchema(ctx)
	if err != nil {
		return ran, err
	}
	return ran, r.repair(ctx)
}

func (r *Runner) migrateSchema(ctx context.Context) (int, error) {
	waiting := time.AfterFunc(5*time.Second, func() {
		r.Logger.Warn().
			Msg("the migration is waiting, most likely for a lock that a backup or a long transaction holds")
	})
	defer waiting.Stop()
	ran, err := migrations.Apply(ctx, r.DB.Pgx, r.DB.Schema())
	return ran, r.noteSchema(err)
}

// repair fills in the old rows of every stream in the database, retired ones too.
func (r *Runner) repair(ctx context.Context) error {
	cursors, err := store.ReadCursors(ctx, r.DB.DB)
	if err != nil {
		return err
	}
	for _, cursor := range cursors {
		if !cursor.RepairDue {
			continue
		}
		s, err := r.Any(cursor.Stream)
		if err != nil {
			return err
		}
		r.Logger.Info().Str("stream", cursor.Stream).Msg("filling in the new columns of old transfers")
		if err := job.Repair(ctx, s.Writer()); err != nil {
			return fmt.Errorf("filling in the old transfers of stream %q: %w", cursor.Stream, err)
		}
	}
	return nil
}

// CheckSchema fails unless the schema is the one that this build works with.
func (r *Runner) CheckSchema(ctx context.Context) error {
	return r.noteSchema(migrations.Check(ctx, r.DB.Pgx, r.DB.Schema()))
}

// noteSchema marks the errors that no retry can cure.
func (r *Runner) noteSchema(err error) error {
	version, _ := errors.AsType[*migrations.VersionError](err)
	switch {
	case err == nil:
		r.migrated.Store(true)
	case version != nil && version.Database > version.Binary:
		return fault.Halt("%w", err)
	case errors.As(err, new(*migrations.EncodingError)):
		return fault.Usage("%w", err)
	}
	return err
}

// schemaVersion returns the database's version, which is 0 before the first
// migration. It fails if this build cannot work with it even after migrating.
func (r *Runner) schemaVersion(ctx context.Context) (int, error) {
	err := migrations.Check(ctx, r.DB.Pgx, r.DB.Schema())
	if version, ok := errors.AsType[*migrations.VersionError](err); ok && version.Database < version.Binary {
		return version.Database, nil
	}
	if err != nil {
		return 0, r.noteSchema(err)
	}
	return migrations.Latest(), nil
}
