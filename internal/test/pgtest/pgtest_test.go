package pgtest_test

import (
	"context"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tidemark/tidemark/internal/test/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }

func TestEachDatabaseStartsEmpty(t *testing.T) {
	for range 2 {
		_, err := pgtest.Pool(t).Exec(t.Context(), "create schema tidemark; create table notes (n int)")
		require.NoError(t, err)
	}
}

func TestRoleOwnsTheDatabaseAndIsNoSuperuser(t *testing.T) {
	conn := connect(t, pgtest.URL(t))
	require.True(
		t,
		value[bool](
			t,
			conn,
			"select pg_get_userbyid(datdba) = current_user from pg_database where datname = current_database()",
		),
	)
	if os.Getenv("TIDEMARK_TEST_DATABASE_URL") == "" {
		require.Equal(t, "off", value[string](t, conn, "show is_superuser"))
	}
}

func TestDatabaseIsDroppedDespiteAnOpenConnection(t *testing.T) {
	var forgotten *pgx.Conn
	t.Run("owner", func(owner *testing.T) { forgotten = connect(t, pgtest.URL(owner)) })

	conn := connect(t, pgtest.URL(t))
	require.Zero(
		t,
		value[int](t, conn, "select count(*) from pg_database where datname = $1", forgotten.Config().Database),
	)
}

func TestCrashKeepsCommitsAndLosesTheRest(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	conn := connect(t, server.URL())
	execute(t, conn, "create table notes as select 1 as n")
	execute(t, conn, "begin; insert into notes values (2)")

	server.Crash()
	require.Error(t, conn.Ping(t.Context()))
	_, err := pgx.Connect(t.Context(), server.URL())
	require.Error(t, err)

	server.Start()
	require.Equal(t, []int{1}, notes(t, server))
}

func TestRestoreLosesCommitsSinceTheSnapshot(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	execute(t, connect(t, server.URL()), "create table notes as select 1 as n")
	server.Snapshot()

	for range 2 {
		execute(t, connect(t, server.URL()), "insert into notes values (2)")
		require.Equal(t, []int{1, 2}, notes(t, server))
		server.Restore()
		require.Equal(t, []int{1}, notes(t, server))
	}
}

func notes(t *testing.T, server *pgtest.Server) []int {
	t.Helper()
	return value[[]int](t, connect(t, server.URL()), "select array_agg(n order by n) from notes")
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func value[T any](t *testing.T, conn *pgx.Conn, sql string, args ...any) (v T) {
	t.Helper()
	require.NoError(t, conn.QueryRow(t.Context(), sql, args...).Scan(&v))
	return v
}
