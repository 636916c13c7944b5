// Package testdb creates and drops the databases of tests, on a server given by
// URL or on one that it starts.
//
// It is the part that the public tidemarktest shares with our own pgtest. Programs
// outside this module therefore link it, and it must not import a container library.
package testdb

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	envDatabaseURL = "TIDEMARK_TEST_DATABASE_URL"

	// stepTimeout is long enough for any one step on a loaded machine.
	stepTimeout = 3 * time.Minute
)

// A Process is a Postgres that the test process has started and controls.
type Process interface {
	// AdminURL connects as a superuser. It stays the same across restarts.
	AdminURL() string
	// Start starts a stopped Postgres, and returns when it accepts connections.
	Start(ctx context.Context) error
	// Crash ends a running Postgres without a checkpoint.
	Crash(ctx context.Context) error
	// Shell runs a script in the parent of the data directory, which is named "data".
	Shell(ctx context.Context, script string) error
	// Remove ends Postgres in any state, and deletes its data.
	Remove(ctx context.Context) error
}

// Shared is the server that all the tests of a process share. It is chosen at the
// first use: the one at TIDEMARK_TEST_DATABASE_URL, or else a new one from Launch.
type Shared struct {
	// Launch starts a Postgres that goes away with this process.
	Launch func(context.Context) (Process, error)

	once    sync.Once
	server  Server
	process Process // nil unless Launch has started one
	err     error
}

// URL creates an empty database, which is dropped when the test ends, and returns
// its address. The options are added to CREATE DATABASE.
func (s *Shared) URL(tb testing.TB, options string) string {
	tb.Helper()
	s.once.Do(func() { s.err = Step(s.open) })
	Must(tb, "find a server", s.err)

	name := NewName()
	Must(tb, "create a database", Step(func(ctx context.Context) error { return s.server.Create(ctx, name, options) }))
	tb.Cleanup(func() {
		Must(tb, "drop the database", Step(func(ctx context.Context) error { return s.server.drop(ctx, name) }))
	})
	return s.server.URL(name)
}

// Remove removes the server at once if Launch started it. Call it after the last test.
func (s *Shared) Remove() error {
	if s.process == nil {
		return nil
	}
	return Step(s.process.Remove)
}

func (s *Shared) open(ctx context.Context) (err error) {
	if given := os.Getenv(envDatabaseURL); given != "" {
		s.server, err = givenServer(given)
		return err
	}
	if s.process, err = s.Launch(ctx); err != nil {
		return err
	}
	if s.server, err = OwnServer(ctx, s.process); err != nil {
		return err
	}
	// Each drop forces a checkpoint, which fsync makes slow, and parallel tests each have a pool.
	// A new max_connections takes a restart.
	err = s.server.exec(ctx, "alter system set fsync = off", "alter system set max_connections = 400")
	if err != nil {
		return err
	}
	if err := s.process.Crash(ctx); err != nil {
		return err
	}
	return s.process.Start(ctx)
}

// Connect returns a pool that is closed when the test ends.
func Connect(tb testing.TB, databaseURL string) *pgxpool.Pool {
	tb.Helper()
	pool, err := pgxpool.New(context.Background(), databaseURL)
	Must(tb, "connect", err)
	tb.Cleanup(pool.Close)
	return pool
}

// Step runs f under its own deadline, since a test's context has ended by the
// time of its cleanup.
func Step(f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	return f(ctx)
}

// Must fails the test if the named action has failed.
func Must(tb testing.TB, action string, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("test database: %s: %v", action, err)
	}
}
