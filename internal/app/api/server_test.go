package api_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/app/access"
	"github.com/tidemark/tidemark/internal/app/api"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/quarantine"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	events     = "/api/v1/events"
	batch      = events + "/batch"
	entries    = events + "/quarantine"
	replay     = entries + "/replay"
	discard    = entries + "/discard"
	tokenAffix = "-0123456789abcdef"
)

var bearers = map[string]access.Role{"sender": access.Ingest, "reader": access.Read, "day-shift": access.Admin,
	"night-shift": access.Admin}

func keyring(tb testing.TB) *access.Keyring {
	keys := new(access.Keyring)
	for name, role := range bearers {
		if err := keys.Add(name, role, name+tokenAffix); err != nil {
			tb.Fatal(err)
		}
	}
	return keys
}

// server is the API of one process. Each of its answers is held against the OpenAPI document.
type server struct {
	*testbed.Fixture
	listener *listener.Listener
	handler  http.Handler
	url      string
	said     *transcript // its log and its answers
}

func newServer(t *testing.T, changes ...func(*listener.Config)) *server {
	t.Parallel()
	return deploy(testbed.New(t), changes...)
}

// deploy starts another process on the same database.
func deploy(b *testbed.Fixture, changes ...func(*listener.Config)) *server {
	s := &server{Fixture: b, said: new(transcript)}
	log := zerolog.New(s.said)
	s.listener = b.Listener(append(changes, func(c *listener.Config) {
		c.Push.Enabled, c.Network, c.Logger = true, listener.Testnet, log
	})...)
	s.handler = api.New(s.listener, keyring(b), log)
	s.url = b.Serve(s.handler)
	return s
}

// upgraded is a later deployment that knows version 2. Its first push stores its definition.
func (s *server) upgraded() *server {
	next := deploy(s.Fixture, func(c *listener.Config) { c.Push.KnownVersions = []int64{1, 2} })
	next.push(event("upgrade", 0)).want(http.StatusAccepted)
	return next
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// event returns a valid event, with any more members.
func event(contract string, sequence int, more ...string) string {
	return eventWith(contract, sequence, `{"amount":5}`, more...)
}

func eventWith(contract string, sequence int, payload string, more ...string) string {
	head := fmt.Sprintf(`{"contractId":%q,"eventId":"e","sequence":%d,"timestamp":"2026-01-01T00:00:00Z",`+
		`"type":"bond","payload":%s`, contract, sequence, payload)
	return strings.Join(append([]string{head}, more...), ",") + "}"
}

const version2 = `"schemaVersion":2`

func batchOf(events ...string) string { return `{"events":[` + strings.Join(events, ",") + "]}" }

type answer struct {
	testing.TB
	status int
	body   string
}

func (s *server) send(bearer, method, path string, body io.Reader) answer {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, body)
	s.Must(err)
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer+tokenAffix)
	}
	response, err := http.DefaultClient.Do(request)
	s.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(io.TeeReader(response.Body, s.said))
	s.Must(err)
	if err := conforms(response, text); err != nil {
		s.Errorf("%s %s answered %d %.300s, against the OpenAPI document: %v", method, path, response.StatusCode, text,
			err)
	}
	return answer{s.TB, response.StatusCode, string(text)}
}

func (s *server) push(body string) answer {
	s.Helper()
	return s.send("sender", "POST", events, strings.NewReader(body))
}

func (s *server) pushBatch(body string) answer {
	s.Helper()
	return s.send("sender", "POST", batch, strings.NewReader(body))
}

// outcomes pushes a batch, and returns each position's status with any code.
func (s *server) outcomes(events ...string) string {
	s.Helper()
	var outcomes []string
	answer := s.pushBatch(batchOf(events...)).want(http.StatusOK)
	for _, r := range decode[struct{ Results []listener.Receipt }](answer).Results {
		outcomes = append(outcomes, strings.TrimSuffix(string(r.Status)+":"+string(r.Code), ":"))
	}
	return strings.Join(outcomes, " ")
}

// quarantined pushes an event of version 2, and returns its entry's id.
func (s *server) quarantined(contract string, sequence int) int64 {
	s.Helper()
	answer := s.push(event(contract, sequence, version2)).want(http.StatusAccepted, "quarantined")
	return decode[listener.Receipt](answer).QuarantineID
}

func (s *server) get(path string, args ...any) answer {
	s.Helper()
	return s.send("day-shift", "GET", fmt.Sprintf(path, args...), nil)
}

func (s *server) post(path, body string, args ...any) answer {
	s.Helper()
	return s.send("day-shift", "POST", path, strings.NewReader(fmt.Sprintf(body, args...)))
}

func (s *server) list(query string) quarantine.Listing {
	s.Helper()
	return decode[quarantine.Listing](s.get("%s?%s", entries, query).want(http.StatusOK))
}

func (a answer) want(status int, parts ...string) answer {
	a.Helper()
	if a.status != status {
		a.Fatalf("got %d %.300s, want %d", a.status, a.body, status)
	}
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.Errorf("got %.300s, want %s in it", a.body, part)
		}
	}
	return a
}

func decode[T any](a answer) (value T) {
	a.Helper()
	if err := json.Unmarshal([]byte(a.body), &value, json.MatchCaseInsensitiveNames(true)); err != nil {
		a.Fatal(err)
	}
	return value
}

func wantText(tb testing.TB, what string, got any, want string) {
	tb.Helper()
	if fmt.Sprint(got) != want {
		tb.Errorf("%s:\n got %v\nwant %s", what, got, want)
	}
}
