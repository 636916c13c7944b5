package tidemarktest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/internal/test/testdb"
)

var sharedServer = testdb.Shared{Launch: testdb.LaunchLocal}

// Database creates an empty database and returns a pool on it. When the test ends, the pool is
// closed and the database is dropped. It needs no TestMain, and parallel tests may call it.
// Code that takes a URL can be given pool.Config().ConnString().
//
// If TIDEMARK_TEST_DATABASE_URL is set, the database is created on that server. The value is a
// postgres:// URL whose role may create databases.
//
// Otherwise the first call starts a private Postgres in a temporary directory, and the test's
// role owns its database but is no superuser. This works on Linux and macOS, also as root, and
// needs no Docker. It uses the Postgres installed on the machine; if there is none, each test
// process downloads one. The server, and the goroutines that watch it, last until the test
// process ends. It is then removed, even if the process was killed.
func Database(tb testing.TB) *pgxpool.Pool {
	tb.Helper()
	return testdb.Connect(tb, sharedServer.URL(tb, ""))
}
