package wire_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }

const insert = "insert into notes values ($1)"

// A rig is a table of notes, reached both through a proxy and around it.
type rig struct {
	proxy           *wire.Proxy
	proxied, direct *pgx.Conn
}

func newRig(tb testing.TB) rig {
	tb.Helper()
	url := pgtest.URL(tb)
	proxy, err := wire.New(url)
	require.NoError(tb, err)
	tb.Cleanup(proxy.Close)
	r := rig{proxy, connect(tb, proxy.URL()), connect(tb, url)}
	require.NoError(tb, execute(tb, r.direct, "create table notes (note text)"))
	return r
}

func (r rig) count(t *testing.T) (n int) {
	t.Helper()
	require.NoError(t, r.direct.QueryRow(t.Context(), "select count(*) from notes").Scan(&n))
	return n
}

func (r rig) copyNotes(ctx context.Context, n int) error {
	row := []any{strings.Repeat("x", 1000)}
	_, err := r.proxied.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"note"},
		pgx.CopyFromSlice(n, func(int) ([]any, error) { return row, nil }))
	return err
}

func connect(tb testing.TB, url string) *pgx.Conn {
	tb.Helper()
	conn, err := pgx.Connect(tb.Context(), url)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		_ = conn.Close(context.Background())
		<-conn.PgConn().CleanupDone()
	})
	return conn
}

func execute(tb testing.TB, conn *pgx.Conn, sql string, args ...any) error {
	_, err := conn.Exec(tb.Context(), sql, args...)
	return err
}

func runs(prefix string) func(wire.Message) bool {
	return func(m wire.Message) bool { return strings.HasPrefix(m.SQL(), prefix) }
}

func is(direction wire.Direction, kind byte) func(wire.Message) bool {
	return func(m wire.Message) bool { return m.Direction == direction && m.Type == kind }
}

func TestFaults(t *testing.T) {
	transaction := func(t *testing.T, r rig) error {
		require.NoError(t, execute(t, r.proxied, "begin; insert into notes values ('a')"))
		return execute(t, r.proxied, "commit")
	}
	statement := func(t *testing.T, r rig) error { return execute(t, r.proxied, insert, "a") }
	copying := func(t *testing.T, r rig) error { return r.copyNotes(t.Context(), 500) }

	for name, tc := range map[string]struct {
		hook  wire.Hook
		write func(*testing.T, rig) error
		kept  int
	}{
		"cut before commit":       {wire.Once(wire.Cut, runs("commit")), transaction, 0},
		"cut before a statement":  {wire.Once(wire.Cut, runs("insert")), statement, 0},
		"cut before copy ends":    {wire.Once(wire.Cut, is(wire.ToServer, wire.CopyDone)), copying, 0},
		"cut before the answer":   {wire.Once(wire.Cut, is(wire.ToClient, wire.CommandComplete)), statement, 1},
		"commit's answer lost":    {wire.Once(wire.LoseAnswer, runs("commit")), transaction, 1},
		"statement's answer lost": {wire.Once(wire.LoseAnswer, runs("insert")), statement, 1},
		"copy's answer lost":      {wire.Once(wire.LoseAnswer, runs("copy")), copying, 500},
		"answer lost in mid-copy": {wire.Once(wire.LoseAnswer, is(wire.ToServer, wire.CopyData)), copying, 500},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.proxy.SetHook(tc.hook)
			require.Error(t, tc.write(t, r))
			require.Equal(t, tc.kept, r.count(t))

			r.proxied = connect(t, r.proxy.URL())
			require.NoError(t, tc.write(t, r), "the fault strikes once")
		})
	}
}

func TestHookSeesEachExecutionOfACachedStatement(t *testing.T) {
	r := newRig(t)
	seen := make(chan string, 10)
	r.proxy.SetHook(func(m wire.Message) wire.Verdict {
		if m.SQL() != "" {
			seen <- m.SQL()
		}
		return wire.Pass
	})
	for range 2 {
		require.NoError(t, execute(t, r.proxied, insert, "a"))
		require.Equal(t, insert, <-seen)
	}
	require.Empty(t, seen)
}

func TestStallKeepsLocksUntilCutAll(t *testing.T) {
	for name, matches := range map[string]func(wire.Message) bool{
		"to the server": runs("select"),
		"to the client": is(wire.ToClient, wire.CommandComplete),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			require.NoError(t, execute(t, r.proxied, "begin; lock notes"))

			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			r.proxy.SetHook(wire.Once(wire.Stall, func(m wire.Message) bool {
				if matches(m) {
					giveUp()
				}
				return matches(m)
			}))
			_, err := r.proxied.Exec(ctx, "select")
			require.ErrorIs(t, err, context.Canceled)
			_ = r.proxied.PgConn().Conn().Close()
			require.ErrorContains(t, execute(t, r.direct, "do $$ begin lock notes nowait; end $$"), "55P03")

			r.proxy.CutAll()
			require.Zero(t, r.count(t))
		})
	}
}

func TestCutAllSparesLaterConnections(t *testing.T) {
	r := newRig(t)
	r.proxy.CutAll()
	require.Error(t, r.proxied.Ping(t.Context()))
	require.NoError(t, connect(t, r.proxy.URL()).Ping(t.Context()))
}

func TestEncryptionIsDeclined(t *testing.T) {
	url := strings.Replace(newRig(t).proxy.URL(), "sslmode=disable", "sslmode=require", 1)
	_, err := pgx.Connect(t.Context(), url)
	require.ErrorContains(t, err, "refused TLS")
}

func TestLatencyKeepsDataWhole(t *testing.T) {
	r := newRig(t)
	r.proxy.SetLatency(2 * time.Millisecond)
	require.NoError(t, r.copyNotes(t.Context(), 5000))
	require.Equal(t, 5000, r.count(t))

	var echo string
	large := strings.Repeat("0123456789", 100_000)
	require.NoError(t, r.proxied.QueryRow(t.Context(), "select $1::text", large).Scan(&echo))
	require.True(t, echo == large)
}

func TestLatencyHoldsDataBackWithoutHoldingUpTheSender(t *testing.T) {
	r := newRig(t)
	r.proxy.SetLatency(time.Hour)
	sent := make(chan struct{})
	r.proxy.SetHook(func(m wire.Message) wire.Verdict {
		if m.Type == wire.CopyDone {
			close(sent)
		}
		return wire.Pass
	})
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = r.proxied.PgConn().CopyFrom(
			t.Context(),
			strings.NewReader(strings.Repeat("note\n", 100_000)),
			"copy notes from stdin",
		)
	})
	<-sent
	require.Zero(t, r.count(t))
	r.proxy.Close()
	copying.Wait()
}

func TestNewRefusesWhatIsNoURL(t *testing.T) {
	_, err := wire.New("host=localhost password=secret")
	require.ErrorContains(t, err, "postgres:// URL")
	require.NotContains(t, err.Error(), "secret")
}

func BenchmarkProxy(b *testing.B) {
	for _, latency := range []time.Duration{0, 2 * time.Millisecond} {
		r := newRig(b)
		r.proxy.SetLatency(latency)
		b.Run("ping/"+latency.String(), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, r.proxied.Ping(b.Context()))
			}
		})
		b.Run("copy/"+latency.String(), func(b *testing.B) {
			b.SetBytes(10_000 * 1000)
			for b.Loop() {
				require.NoError(b, r.copyNotes(b.Context(), 10_000))
			}
		})
	}
}
