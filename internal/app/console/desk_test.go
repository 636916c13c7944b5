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

// desk is a browser in front of the real API and listener.
type desk struct {
	*browser
	bed      *testbed.Fixture
	listener *listener.Listener
	url      string
	handler  atomic.Pointer[http.Handler]
}

// newDesk also fails the test if the page throws, breaches its policy, asks
// another origin for anything, or puts the token in a URL.
func newDesk(t *testing.T, changes ...func(*listener.Config)) *desk {
	d := &desk{browser: newBrowser(t), bed: testbed.New(t)}
	d.deploy(changes...)
	d.url = d.bed.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*d.handler.Load()).ServeHTTP(w, r) }))
	t.Cleanup(func() {
		requests, faults := d.drain()
		for _, url := range requests {
			if !strings.HasPrefix(url, d.url+"/") || strings.Contains(url, "the-tests") {
				t.Errorf("the page asked for %s", url)
			}
		}
		if len(requests) == 0 || len(faults) > 0 {
			t.Errorf("%d requests were heard, and these faults: %q", len(requests), faults)
		}
	})
	return d
}

// deploy puts a listener with another configuration behind the desk's address.
func (d *desk) deploy(changes ...func(*listener.Config)) {
	d.listener = d.bed.Listener(append(changes, func(c *listener.Config) { c.Push.Enabled = true })...)
	keys := new(access.Keyring)
	d.bed.Must(keys.Add("operator", access.Admin, adminToken))
	d.bed.Must(keys.Add("producer", access.Ingest, ingestToken))
	d.serve(api.New(d.listener, keys, zerolog.Nop()))
}

func (d *desk) serve(handler http.Handler) { d.handler.Store(&handler) }

func knowVersion2(c *listener.Config) { c.Push.KnownVersions = []int64{1, 2} }

// open signs in by the link that the demo prints, and goes to a page.
func (d *desk) open(page string) {
	d.Helper()
	d.load(chromedp.Navigate(d.url + "/console/#token=" + adminToken))
	d.see("h1", "Streams")
	d.visit(page)
}

// visit returns when the page has begun to be drawn.
func (d *desk) visit(page string) {
	d.Helper()
	eval[bool](d.browser, `new Promise(done => {
		addEventListener("hashchange", () => done(true), {once: true});
		location.hash = %q;
	})`, "#/"+page)
}

func event(contract string, sequence, version int, payload string) []byte {
	return fmt.Appendf(nil, `{"contractId": %q, "eventId": "e", "sequence": %d, "timestamp": 1767225600, "type": "bond_created",
		"schemaVersion": %d, "payload": %s}`, contract, sequence, version, payload)
}

func (d *desk) push(events ...[]byte) []listener.Receipt {
	d.Helper()
	receipts, err := d.listener.Push(d.Context(), events...)
	d.bed.Must(err)
	return receipts
}

// quarantine pushes n events of version 2, and returns their entries' ids.
func (d *desk) quarantine(contract string, n int) (ids []string) {
	d.Helper()
	events := make([][]byte, n)
	for i := range events {
		events[i] = event(contract, i+1, 2, `{"amount": 5}`)
	}
	for _, receipt := range d.push(events...) {
		ids = append(ids, strconv.FormatInt(receipt.QuarantineID, 10))
	}
	return ids
}

// pay closes a ledger with one payment from Alice to Bob.
func (d *desk) pay(memo string) simulator.Operation {
	payment := simulator.Payment(bob, simulator.Native, "250")
	return d.bed.Chain.Close(simulator.Tx{Source: alice, Memo: simulator.TextMemo(memo), Ops: []simulator.Op{payment}}).Operations[0]
}

// wantStates checks the number of quarantine entries in each state, given as "state|n".
func (d *desk) wantStates(want ...string) {
	d.Helper()
	d.bed.WantRows("select state, count(*) from tidemark.event_quarantine group by 1 order by state::text", want...)
}
