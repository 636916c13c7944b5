package simulator_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
)

func after(collection string, cursor int64) string { return fmt.Sprint(collection, "?cursor=", cursor) }

func TestPagesSkipMissingHistoryWithoutAWord(t *testing.T) {
	h := serve(t, payments(10), simulator.Options{Oldest: 4, Holes: []uint32{6}, Lag: 2})
	for path, want := range map[string][]int64{
		"/operations":                          {4, 5, 7, 8},
		"/operations?cursor=1&limit=2":         {4, 5},
		"/operations?order=desc&limit=3":       {8, 7, 5},
		"/operations?cursor=1-1&limit=1":       {4},
		"/operations?cursor=now":               nil,
		"/accounts/" + bob + "/operations":     {4, 5, 7, 8},
		after("/operations", token(5, 1, 1)):   {7, 8},
		after("/operations", token(99, 0, 0)):  nil,
		after("/transactions", token(5, 0, 0)): {5, 7, 8},
		after("/ledgers", token(4, 0, 0)):      {4, 5, 7, 8}, // the oldest ledger's own token returns it again
		after("/ledgers", token(4, 0, 1)):      {5, 7, 8},
	} {
		equal(t, path, h.ledgersOn(path), want)
	}
	equal(
		t,
		"Last-Event-ID",
		h.ledgersOn("/operations?cursor=1", "Last-Event-ID", fmt.Sprint(token(8, 0, 0))),
		[]int64{8},
	)
	root := h.record("/")
	equal(t, "root", root["history_elder_ledger"]+" to "+root["history_latest_ledger"], "4 to 8")
}

func TestErrors(t *testing.T) {
	chain := payments(10)
	h := serve(t, chain, simulator.Options{Oldest: 4, Holes: []uint32{6}})
	for status, paths := range map[int][]string{
		400: {
			"/operations?cursor=-1", "/operations?cursor=abc", "/operations?cursor=21474836481-1",
			"/operations?limit=0",
			"/operations?limit=201", "/operations?join=effects", "/transactions?include_failed=maybe",
			"/ledgers?order=up",
			"/accounts/" + simulator.Muxed(bob, 1) + "/operations", "/transactions/abc",
		},
		404: {
			"/nope", "/ledgers/6", "/ledgers/11", "/accounts/" + simulator.Account("nobody") + "/operations",
			"/transactions/" + chain.Operations()[0].TransactionHash,
		},
		410: {"/ledgers/3", fmt.Sprint("/operations/", token(3, 1, 1)), "/operations?cursor=5&order=desc"},
	} {
		for _, path := range paths {
			equal(t, path, h.record(path)["status"], fmt.Sprint(status))
		}
	}
	equal(t, "asking for HTML", h.open("/operations", "Accept", "text/html").StatusCode, 406)
	equal(t, "a stream's bad cursor", h.open("/operations?cursor=abc", asStream...).StatusCode, 400)
}

func TestNowFollowsWhatTheHostBelieves(t *testing.T) {
	h := serve(t, payments(4), simulator.Options{StatusLag: 1})
	equal(t, "trailing", h.ledgersOn("/operations?cursor=now"), []int64{4})
	h.Set(func(o *simulator.Options) { o.JustStarted = true })
	equal(t, "just started", h.ledgersOn("/operations?cursor=now"), []int64{2, 3, 4})
	equal(t, "root", h.record("/")["history_latest_ledger"], "0")
}

func TestFailedTransactionsAreServedOnRequest(t *testing.T) {
	chain := payments(2)
	chain.Close(simulator.Tx{Failed: true, Ops: []simulator.Op{pay}})
	h := serve(t, chain, simulator.Options{})
	for _, path := range []string{"/operations", "/transactions"} {
		equal(t, path, h.ledgersOn(path), []int64{2})
		equal(t, path+" with failed", h.ledgersOn(path+"?include_failed=true"), []int64{2, 3})
	}
	equal(t, "operation_count", h.record("/ledgers/3")["operation_count"], "0")
}

func TestEveryAnswerIsIndentedLikeHorizons(t *testing.T) {
	chain := grown(1, simulator.Small, 30)
	h := serve(t, chain, simulator.Options{})
	first := chain.Operations()[0]
	dialects := []simulator.Dialect{simulator.CurrentDialect, simulator.OldDialect, simulator.PreMuxedDialect}
	for _, dialect := range dialects {
		h.Set(func(o *simulator.Options) { o.Dialect = dialect })
		for _, path := range []string{
			"/", "/nope", "/ledgers", "/transactions", "/operations?limit=200&join=transactions",
			"/operations?cursor=now",
			fmt.Sprint("/operations/", first.ID, "?join=transactions"), "/transactions/" + first.TransactionHash,
		} {
			body := h.get(path)
			var indented bytes.Buffer
			check(t, json.Indent(&indented, []byte(body), "", "  "))
			equal(t, fmt.Sprint(path, " in dialect ", dialect), body == indented.String(), true)
		}
	}
}

func TestStreams(t *testing.T) {
	chain := payments(3)
	h := serve(t, chain, simulator.Options{})
	equal(t, "the limit ends it", frames(t, h.open("/operations?limit=1", asStream...)), "open 2 close")

	live := h.open("/operations?cursor=now&limit=2", asStream...)
	chain.Close(tx(pay))
	chain.Close()
	chain.Close(tx(pay, pay))
	equal(t, "new ledgers", frames(t, live), "open 4 6 close")

	h.Set(func(o *simulator.Options) { o.Frozen = 4 })
	frozen := h.open("/ledgers?cursor=now&limit=2", asStream...)
	h.Set(func(o *simulator.Options) { o.Frozen = 0 })
	equal(t, "a thaw", frames(t, frozen), "open 5 6 close")

	h.Set(func(o *simulator.Options) { o.StreamTimeout = 10 * time.Millisecond })
	h.SetChain(payments(2))
	equal(t, "after a reset", frames(t, h.open(after("/operations", token(6, 1, 2)), asStream...)), "open close")
	equal(t, "requests", h.Requests(), map[string]int{"/operations stream": 3, "/ledgers stream": 1})
}

func TestALedgerStreamThatPausesAtTheOldestLedgerRepeatsIt(t *testing.T) {
	chain := payments(2)
	stream := serve(t, chain, simulator.Options{}).open("/ledgers?limit=3", asStream...)
	chain.Close()
	equal(t, "stream", frames(t, stream), "open 2 2 3 close")
}

func TestRateLimit(t *testing.T) {
	chain := payments(2)
	h := serve(t, chain, simulator.Options{RateLimit: simulator.RateLimit{Burst: 2, PerSecond: 0.01}})
	summary := func(r answer) string {
		return strings.TrimSpace(
			fmt.Sprintln(r.StatusCode, r.Header.Get("X-Ratelimit-Limit"), r.Header.Get("X-Ratelimit-Remaining")),
		)
	}
	first := h.open("/")
	equal(t, "first page", summary(first), "200 2 1")
	equal(t, "seconds until full", first.Header.Get("X-Ratelimit-Reset"), "100")

	stream := h.open("/operations", asStream...)
	chain.Close(tx(pay))
	equal(t, "a stream that cannot pay for its second query", frames(t, stream), "open 2 error")

	refused := h.open("/")
	equal(t, "refused page", summary(refused), "429 2 0")
	equal(t, "has Retry-After", refused.Header.Get("Retry-After") != "", true)
	equal(t, "refused stream", summary(h.open("/operations", asStream...)), "429")
}

func TestKeys(t *testing.T) {
	for path, key := range map[string]simulator.Key{
		"/ledgers":         {Value: "k3y", Header: "X-Key"},
		"/ledgers?key=k3y": {Value: "k3y", Query: "key"},
		"/k3y/ledgers":     {Value: "k3y"},
	} {
		h := serve(t, payments(2), simulator.Options{Key: key})
		equal(t, path, h.ledgersOn(path, "X-Key", "k3y"), []int64{2})
		equal(t, path+" without the key", h.open("/ledgers").StatusCode, 401)
	}
}

func TestOnlySuccessfulPagesAreCompressed(t *testing.T) {
	h := serve(t, payments(2), simulator.Options{Gzip: true})
	equal(t, "page", h.open("/operations").Uncompressed, true)
	equal(t, "error", h.open("/nope").Uncompressed, false)
	equal(t, "stream", h.open("/operations?limit=1", asStream...).Uncompressed, false)
}

func TestBalanceTakesTurns(t *testing.T) {
	chain := payments(3)
	balancer := httptest.NewServer(simulator.Balance(
		simulator.NewServer(chain, simulator.Options{}), simulator.NewServer(chain, simulator.Options{Lag: 1})))
	t.Cleanup(balancer.Close)
	h := host{t: t, url: balancer.URL}
	equal(t, "first", h.ledgersOn("/ledgers"), []int64{2, 3})
	equal(t, "second", h.ledgersOn("/ledgers"), []int64{2})
}
