//go:build deploy

package deploy_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.DatabaseURL = b.PgBouncer() // for the binary; the fixture's own pool stays direct
	const ingest, admin = "an-ingest-token-of-some-length", "an-admin-token-of-some-length"
	replica := func(config string) (*testbed.Process, string) {
		daemon, url := serve(b, "TIDEMARK_INGEST_TOKEN="+ingest, "TIDEMARK_ADMIN_TOKEN="+admin, "run", "--config",
			config)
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

	const event = `{"contractId":"shop","eventId":"1","sequence":1,"timestamp":"2026-01-01T00:00:00Z",` +
		`"type":"order","payload":{}}`
	for _, want := range []int{http.StatusAccepted, http.StatusOK} {
		if status, answer := request(t, url+"/api/v1/events", ingest, event); status != want {
			t.Errorf("a push got %d %s, want %d", status, answer, want)
		}
	}

	if b.Count(`tidemark.event_quarantine where state = 'pending'`) == 0 {
		t.Fatal("the first replica quarantined nothing")
	}
	b.Command(0, "quarantine", "replay", "--all", "--config", current, "--horizon-url", b.HorizonURL, "--reason",
		"version 2 is declared")
	b.Command(0, "verify", "--config", current, "--horizon-url", b.HorizonURL, "--start-cursor", "oldest")
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	wantSeenOnce(b, b.Chain.Count())

	status := b.Command(0, "status", "--json").Output()
	if !strings.Contains(status, fmt.Sprintf("/%d/", third.Process.Pid)) {
		t.Errorf("status does not name the leader:\n%s", status)
	}
	feed := parse[struct{ Events []struct{ Position int } }](t,
		get(t, url+"/api/v1/feed?stream=default&limit=5000", admin))
	if len(feed.Events) != b.Chain.Count() {
		t.Errorf("the feed has %d events, want %d", len(feed.Events), b.Chain.Count())
	}
}
