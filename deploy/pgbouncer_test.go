//go:build deploy

package deploy_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/testbed"
)

// bounce puts a PgBouncer in transaction mode before the bed's database, and
// returns its URL. Each transaction gets the next of three server connections.
func bounce(b *testbed.Bed) string {
	dir, err := os.MkdirTemp("", "pgbouncer")
	b.Must(err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	b.Must(os.Chmod(dir, 0o777)) // it refuses to run as root

	server, password := b.Pool.Config().ConnConfig, ""
	if server.Password != "" {
		password = "password=" + server.Password
	}
	ini := filepath.Join(dir, "pgbouncer.ini")
	b.Must(os.WriteFile(ini, fmt.Appendf(nil, `
[databases]
tidemark = host=%s port=%d dbname=%s user=%s %s
[pgbouncer]
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
auth_type = any
unix_socket_dir = %s
`, server.Host, server.Port, server.Database, server.User, password, dir), 0o644))

	var log strings.Builder
	bouncer := exec.Command("pgbouncer", ini)
	if bouncer.Stderr = &log; os.Geteuid() == 0 {
		bouncer.Args = append(bouncer.Args, "--user=nobody")
	}
	b.Must(bouncer.Start())
	b.Cleanup(func() {
		_ = bouncer.Process.Kill()
		if _ = bouncer.Wait(); b.Failed() {
			b.Log(log.String())
		}
	})
	url := "postgres://tidemark@/tidemark?port=6432&host=" + dir
	pool := b.Connect(url)
	b.Await("PgBouncer", func() bool { return pool.Ping(b.Context()) == nil })
	return url
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.DatabaseURL = bounce(b) // for the binary; the bed's own pool stays direct
	const ingest, admin = "an-ingest-token-of-some-length", "an-admin-token-of-some-length"
	replica := func(config string) (*testbed.Process, string) {
		daemon, url := serve(b, "TIDEMARK_INGEST_TOKEN="+ingest, "TIDEMARK_ADMIN_TOKEN="+admin, "run", "--config", config)
		awaitOK(b, url+"/readyz")
		return daemon, url
	}
	follow := func() {
		for range 5 {
			b.Chain.Grow(3)
			b.AwaitTip(testbed.Stream)
		}
	}
	old, current := write(t, bondStream(false, seenProjection)), write(t, bondStream(true, seenProjection))

	b.Exec(createSeen)
	b.Command(0, "migrate")
	b.Chain.Grow(300)
	first, _ := replica(old)
	b.AwaitTip(testbed.Stream)
	follow()

	second, url := replica(current)
	first.Kill()
	follow()
	third, _ := replica(current)

	// A frozen leader keeps its connections, and perhaps a transaction.
	b.Chain.Grow(100)
	b.Must(second.Process.Signal(syscall.SIGSTOP))
	follow()
	b.Must(second.Process.Signal(syscall.SIGCONT))

	const event = `{"contractId":"shop","eventId":"1","sequence":1,"timestamp":"2026-01-01T00:00:00Z","type":"order","payload":{}}`
	for _, want := range []int{http.StatusAccepted, http.StatusOK} {
		if status, answer := request(t, url+"/api/v1/events", ingest, event); status != want {
			t.Errorf("a push got %d %s, want %d", status, answer, want)
		}
	}

	if b.Count(`tidemark.event_quarantine where state = 'pending'`) == 0 {
		t.Fatal("the first replica quarantined nothing")
	}
	b.Command(0, "quarantine", "replay", "--all", "--config", current, "--horizon-url", b.HorizonURL, "--reason", "version 2 is declared")
	b.Command(0, "verify", "--config", current, "--horizon-url", b.HorizonURL, "--start-cursor", "oldest")
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	wantSeenOnce(b, b.Chain.Count())

	if status := b.Command(0, "status", "--json").Output(); !strings.Contains(status, fmt.Sprintf("/%d/", third.Process.Pid)) {
		t.Errorf("status does not name the leader:\n%s", status)
	}
	feed := parse[struct{ Events []struct{ Position int } }](t, get(t, url+"/api/v1/feed?stream=default&limit=5000", admin))
	if len(feed.Events) != b.Chain.Count() {
		t.Errorf("the feed has %d events, want %d", len(feed.Events), b.Chain.Count())
	}
}
