package console_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/app/access"
	"github.com/tidemark/tidemark/internal/app/api"
	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

const (
	adminToken  = "admin+token/of=the-tests"
	ingestToken = "ingest-token-of-the-tests"
)

var alice, bob = simulator.Account("alice"), simulator.Account("bob")

// session is a browser in front of the real API and listener.
type session struct {
	*browser
	fixture  *testbed.Fixture
	listener *listener.Listener
	url      string
	handler  atomic.Pointer[http.Handler]
}

// newSession also fails the test if the page throws, breaches its policy, asks
// another origin for anything, or puts the token in a URL.
func newSession(t *testing.T, changes ...func(*listener.Config)) *session {
	s := &session{browser: newBrowser(t), fixture: testbed.New(t)}
	s.deploy(changes...)
	s.url = s.fixture.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*s.handler.Load()).ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		requests, faults := s.drain()
		for _, url := range requests {
			if !strings.HasPrefix(url, s.url+"/") || strings.Contains(url, "the-tests") {
				t.Errorf("the page asked for %s", url)
			}
		}
		if len(requests) == 0 || len(faults) > 0 {
			t.Errorf("%d requests were heard, and these faults: %q", len(requests), faults)
		}
	})
	return s
}

// deploy puts a listener with another configuration behind the session's address.
func (s *session) deploy(changes ...func(*listener.Config)) {
	s.listener = s.fixture.Listener(append(changes, func(c *listener.Config) { c.Push.Enabled = true })...)
	keys := new(access.Keyring)
	s.fixture.Must(keys.Add("operator", access.Admin, adminToken))
	s.fixture.Must(keys.Add("producer", access.Ingest, ingestToken))
	s.serve(api.New(s.listener, keys, zerolog.Nop()))
}

func (s *session) serve(handler http.Handler) { s.handler.Store(&handler) }

func knowVersion2(c *listener.Config) { c.Push.KnownVersions = []int64{1, 2} }

// open signs in by the link that the demo prints, and goes to a page.
func (s *session) open(page string) {
	s.Helper()
	s.load(chromedp.Navigate(s.url + "/console/#token=" + adminToken))
	s.see("h1", "Streams")
	s.visit(page)
}

// visit returns when the page has begun to be drawn.
func (s *session) visit(page string) {
	s.Helper()
	eval[bool](s.browser, `new Promise(done => {
		addEventListener("hashchange", () => done(true), {once: true});
		location.hash = %q;
	})`, "#/"+page)
}

func event(contract string, sequence, version int, payload string) []byte {
	return fmt.Appendf(nil,
		`{"contractId": %q, "eventId": "e", "sequence": %d, "timestamp": 1767225600, "type": "bond_created",
		"schemaVersion": %d, "payload": %s}`, contract, sequence, version, payload)
}

func (s *session) push(events ...[]byte) []listener.Receipt {
	s.Helper()
	receipts, err := s.listener.Push(s.Context(), events...)
	s.fixture.Must(err)
	return receipts
}

// quarantine pushes n events of version 2, and returns their entries' ids.
func (s *session) quarantine(contract string, n int) (ids []string) {
	s.Helper()
	events := make([][]byte, n)
	for i := range events {
		events[i] = event(contract, i+1, 2, `{"amount": 5}`)
	}
	for _, receipt := range s.push(events...) {
		ids = append(ids, strconv.FormatInt(receipt.QuarantineID, 10))
	}
	return ids
}

// pay closes a ledger with one payment from Alice to Bob.
func (s *session) pay(memo string) simulator.Operation {
	payment := simulator.Payment(bob, simulator.Native, "250")
	tx := simulator.Tx{Source: alice, Memo: simulator.TextMemo(memo), Ops: []simulator.Op{payment}}
	return s.fixture.Chain.Close(tx).Operations[0]
}

// wantStates checks the number of quarantine entries in each state, given as "state|n".
func (s *session) wantStates(want ...string) {
	s.Helper()
	s.fixture.WantRows("select state, count(*) from tidemark.event_quarantine group by 1 order by state::text", want...)
}
