// Package pgtest gives tests a real Postgres. It never skips a test.
//
//	func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }
//
//	func TestSomething(t *testing.T) {
//		t.Parallel()
//		pool := pgtest.Pool(t) // a fresh, empty database
//	}
//
// The tests of a package share one server, found at the first use:
//
//  1. the one at TIDEMARK_TEST_DATABASE_URL, whose role must be able to create databases;
//  2. else a container of TIDEMARK_TEST_POSTGRES_IMAGE, by default postgres:17, or
//     tidemark-ci/postgres where the engine has that image and not the other;
//  3. else, with no engine or no image, an embedded server in a temporary
//     directory. TIDEMARK_TEST_REQUIRE_CONTAINER=1 makes this case a failure.
//
// A shared server that this package starts runs without fsync, so it flatters a
// benchmark. A test that crashes the database takes its own from [Private].
//
// Servers that this package starts go away with the test process, even when that
// panics, times out or is killed.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	envDatabaseURL      = "TIDEMARK_TEST_DATABASE_URL"
	envImage            = "TIDEMARK_TEST_POSTGRES_IMAGE"
	envRequireContainer = "TIDEMARK_TEST_REQUIRE_CONTAINER"

	// patience bounds each step, generously enough for a loaded machine.
	patience = 3 * time.Minute
)

var (
	inMain       bool
	sharedServer server // nil unless this process has started one
	sharedSite   = sync.OnceValues(findSharedSite)
)

// Main is the whole body of a TestMain. It runs the tests, removes the shared
// server, runs the checks if the tests have passed, and exits.
func Main(m *testing.M, checks ...func() error) {
	inMain = true
	code := m.Run()
	passed := code == 0
	report := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, "pgtest:", err)
			code = max(code, 1)
		}
	}
	if sharedServer != nil {
		report(step(sharedServer.remove))
	}
	if passed {
		for _, check := range checks {
			report(check())
		}
	}
	os.Exit(code)
}

// URL creates an empty database, which is dropped when the test ends. Its role
// owns it and, except on a server given by URL, is no superuser. The host may be
// a Unix socket, named in the query.
func URL(tb testing.TB) string {
	tb.Helper()
	return URLWith(tb, "")
}

// URLWith is [URL] with more options for CREATE DATABASE, such as an encoding.
func URLWith(tb testing.TB, options string) string {
	tb.Helper()
	if !inMain {
		tb.Fatal("pgtest: the package needs func TestMain(m *testing.M) { pgtest.Main(m) }")
	}
	shared, err := sharedSite()
	must(tb, "find a server", err)

	name := newDatabaseName()
	must(tb, "create a database", step(func(ctx context.Context) error { return shared.create(ctx, name, options) }))
	tb.Cleanup(func() {
		must(tb, "drop the database", step(func(ctx context.Context) error { return shared.drop(ctx, name) }))
	})
	return shared.url(name)
}

// Pool connects to a new database from [URL], and is closed when the test ends.
func Pool(tb testing.TB) *pgxpool.Pool {
	tb.Helper()
	pool, err := pgxpool.New(context.Background(), URL(tb))
	must(tb, "connect", err)
	tb.Cleanup(pool.Close)
	return pool
}

func findSharedSite() (site, error) {
	if given := os.Getenv(envDatabaseURL); given != "" {
		return givenSite(given)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	var err error
	if sharedServer, err = launch(ctx); err != nil {
		return site{}, err
	}
	s, err := ownSite(ctx, sharedServer)
	if err != nil {
		return site{}, err
	}
	// Each drop forces a checkpoint, which fsync makes slow; parallel tests each have a pool.
	if err := s.exec(ctx, "alter system set fsync = off", "alter system set max_connections = 400"); err != nil {
		return site{}, err
	}
	if err := sharedServer.crash(ctx); err != nil {
		return site{}, err
	}
	return s, sharedServer.start(ctx)
}

// step runs f under its own deadline, since a test's context has ended by the
// time of its cleanup.
func step(f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return f(ctx)
}

func must(tb testing.TB, action string, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("pgtest: %s: %v", action, err)
	}
}
