//go:build upgrade

package upgrade

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

const ingestToken, adminToken = "an-ingest-token-of-some-length", "an-admin-token-of-some-length"

// A daemon is a running build with its HTTP API.
type daemon struct {
	*testbed.Process
	f   *fixture
	url string
}

// start runs a daemon on a free port, and waits until it is ready.
func (f *fixture) start() *daemon {
	f.Helper()
	d := &daemon{f: f, Process: f.Spawn("TIDEMARK_INGEST_TOKEN="+ingestToken, "TIDEMARK_ADMIN_TOKEN="+adminToken,
		"run", "--config", f.config, "--listen", "127.0.0.1:0")}
	address := regexp.MustCompile(`"address":"(.+?)"`)
	f.Await("the daemon to be ready", func() bool {
		require.False(f, d.Exited(), "the daemon has exited")
		found := address.FindStringSubmatch(d.Log())
		if found == nil {
			return false
		}
		d.url = "http://" + found[1]
		return d.ready()
	})
	return d
}

func (d *daemon) stop() {
	d.f.Helper()
	d.f.Must(d.Process.Process.Signal(syscall.SIGTERM))
	require.Zero(d.f, d.Code(), "the exit code")
}

// request gets a path, or posts a body to it. Its status is 0 if nothing answers.
func (d *daemon) request(path, token, body string) (status int, answer string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(d.f.Context(), method, d.url+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (d *daemon) ready() bool {
	status, _ := d.request("/readyz", "", "")
	return status == http.StatusOK
}

// pushedEvent returns an event whose operation id is shop:order: and its number.
func pushedEvent(number, version int, payload string) string {
	return fmt.Sprintf(`{"contractId": "shop", "eventId": "order", "sequence": %d, "timestamp": 1, "type": "paid",
		"schemaVersion": %d, "payload": %s}`, number, version, payload)
}

func (d *daemon) push(event string) (status int, answer string) {
	return d.request("/api/v1/events", ingestToken, event)
}

// wantPush fails the test unless the answer to a push has an outcome.
func (d *daemon) wantPush(event, outcome string) {
	d.f.Helper()
	_, answer := d.push(event)
	require.Contains(d.f, answer, fmt.Sprintf(`"status":%q`, outcome), event)
}

// feed returns the events after a token.
func (d *daemon) feed(stream, after string, limit int) []listener.FeedEvent {
	d.f.Helper()
	path := fmt.Sprintf("/api/v1/feed?stream=%s&after=%s&limit=%d", stream, after, limit)
	status, answer := d.request(path, adminToken, "")
	require.Equal(d.f, http.StatusOK, status, "the feed of %s after %q: %s", stream, after, answer)
	var page struct {
		Events []listener.FeedEvent `json:"events"`
	}
	d.f.Must(json.Unmarshal([]byte(answer), &page))
	return page.Events
}
