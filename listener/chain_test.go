package listener_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

func closeEmpty(chain *simulator.Chain, ledgers int) {
	for range ledgers {
		chain.Close()
	}
}

// emptyChain serves ledgers with a fixture's numbers and close times, and no operations.
// With a fixture's own seed, 1, they also have its hashes until its first operation.
func emptyChain(seed uint64, ledgers int) http.Handler {
	chain := simulator.NewChain(simulator.ChainOptions{Seed: seed})
	closeEmpty(chain, ledgers)
	return simulator.NewServer(chain, simulator.Options{})
}

// rewritten serves a handler's pages with every match of a pattern replaced.
func rewritten(handler http.Handler, pattern, replacement string) http.Handler {
	match := regexp.MustCompile(pattern)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		w.WriteHeader(answer.Code)
		_, _ = bytes.NewReader(match.ReplaceAll(answer.Body.Bytes(), []byte(replacement))).WriteTo(w)
	})
}

// divertingLedgers reads the fixture's Horizon, but lets another answer the chosen requests for /ledgers.
func divertingLedgers(b *testbed.Fixture, other http.Handler, chosen func(*http.Request) bool) func(*listener.Config) {
	return reading(b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ledgers" && chosen(r) {
			other.ServeHTTP(w, r)
		} else {
			b.Horizon.ServeHTTP(w, r)
		}
	})))
}

func always(*http.Request) bool { return true }

func isPage(r *http.Request) bool { return r.URL.Query().Get("limit") != "1" }

// pageOf chooses the pages that hold a ledger.
func pageOf(sequence int64) func(*http.Request) bool {
	return func(r *http.Request) bool {
		cursor, _ := strconv.ParseInt(r.URL.Query().Get("cursor"), 10, 64)
		limit, _ := strconv.ParseInt(r.URL.Query().Get("limit"), 10, 64)
		return limit > 1 && cursor>>32 < sequence && sequence <= cursor>>32+limit
	}
}

func once(chosen func(*http.Request) bool) func(*http.Request) bool {
	var used atomic.Bool
	return func(r *http.Request) bool { return chosen(r) && !used.Swap(true) }
}

// quietThenBusy closes three pages of ledgers, of which only the last has operations.
func quietThenBusy(b *testbed.Fixture) {
	closeEmpty(b.Chain, 420)
	b.Chain.Grow(20)
}

func TestOnePageFromAnotherChainCostsARetry(t *testing.T) {
	foreign := emptyChain(2, 500)
	for name, c := range map[string]struct {
		other  http.Handler
		ledger int64
	}{
		"first":               {foreign, 10},
		"middle":              {foreign, 300},
		"last":                {foreign, 430},
		"without prev_hash":   {rewritten(foreign, `"prev_hash": "\w+",`, ""), 430},
		"parting in mid-page": {emptyChain(1, 500), 430},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 0)
			quietThenBusy(b)
			b.CatchUp(b.Listener(divertingLedgers(b, c.other, once(pageOf(c.ledger)))))
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
		})
	}
}

func TestABackfillIsWholeOrFailsOnPagesFromAnotherChain(t *testing.T) {
	for _, first := range []uint32{2, 410} { // three pages, and a single one
		t.Run(fmt.Sprint("from ledger ", first), func(t *testing.T) {
			b := newFixture(t, 0)
			quietThenBusy(b)
			closeEmpty(b.Chain, 5)
			_, err := b.RunTo(b.Listener(), listener.RunOptions{Start: listener.AtLedger(444)})
			b.Must(err)
			foreign := emptyChain(2, 500)
			backfill := func(chosen func(*http.Request) bool) error {
				_, err := b.Listener(divertingLedgers(b, foreign, chosen)).Backfill(t.Context(),
					listener.Backfill{Start: listener.AtLedger(first), End: listener.AtLedger(441), By: byTester})
				return err
			}
			inTheRange := func(r *http.Request) bool { return r.URL.Query().Get("cursor") != fmt.Sprint(445<<32+1) }
			wantError[*listener.HaltError](t, backfill(inTheRange), "the chain is not the one")
			b.Must(backfill(once(pageOf(430))))
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
		})
	}
}

func TestLedgersFromAnotherChainHaltARestartedStream(t *testing.T) {
	for name, c := range map[string]struct {
		chosen func(*http.Request) bool
		forget bool // as in a cursor that an earlier release stored
	}{
		"all answers":            {always, false},
		"only pages":             {isPage, false},
		"all answers, no hash":   {always, true},
		"only pages and no hash": {isPage, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 0)
			b.Chain.Close(pay(alice, bob, "1"))
			closeEmpty(b.Chain, 9)
			b.CatchUp(b.Listener())
			if c.forget {
				b.Exec(`update tidemark.horizon_cursors set ledger_hash = default`)
			}
			closeEmpty(b.Chain, 10)
			_, err := b.RunTo(b.Listener(divertingLedgers(b, emptyChain(2, 30), c.chosen)), listener.RunOptions{})
			wantError[*listener.HaltError](t, err, "the chain is not the one")
			b.WantRows(`select ledger from tidemark.horizon_cursors`, "11")
		})
	}
}

func TestAnEndpointOnAnotherChainWithTheSameCloseTimesIsPassedOver(t *testing.T) {
	b := newFixture(t, 0)
	closeEmpty(b.Chain, 10)
	b.CatchUp(b.Listener())
	b.Chain.Grow(10)
	b.CatchUp(b.Listener(reading(b.Serve(emptyChain(2, 30)), b.HorizonURL)))
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestLedgersAnnouncedFromAnotherChainAreNotRead(t *testing.T) {
	for _, poll := range []bool{false, true} {
		t.Run(fmt.Sprint("poll ", poll), func(t *testing.T) {
			b := newFixture(t, 0)
			closeEmpty(b.Chain, 10)
			b.CatchUp(b.Listener())
			var announced atomic.Int64
			twice := func(r *http.Request) bool { return isPage(r) && announced.Add(1) <= 2 }
			l := b.Listener(divertingLedgers(b, emptyChain(2, 13), twice),
				onStream(func(s *listener.Stream) { s.Poll = poll }))
			b.Start(l, listener.RunOptions{})
			b.Await("an announcement after the foreign ones", func() bool { return announced.Load() > 2 })
			b.WantRows(`select ledger from tidemark.horizon_cursors`, "11")
			b.Chain.Grow(3)
			b.AwaitTip(testbed.Stream)
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
		})
	}
}

func TestLedgersInsideAPageMustJoin(t *testing.T) {
	b := newFixture(t, 10)
	spliced := rewritten(b.Horizon, `"prev_hash": "\w+",(\s*"sequence": 7,)`, `"prev_hash": "00",$1`)
	_, err := b.RunTo(b.Listener(divertingLedgers(b, spliced, always)), listener.RunOptions{})
	wantError[*listener.HaltError](t, err, "its ledger 7 follows the hash")
	b.WantRows(`select ledger from tidemark.horizon_cursors`, "1")
}
