package listener_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

func TestMissingHistoryHaltsUntilItIsAcceptedAndBackfilled(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*simulator.Options)
		whole  uint32 // the last ledger before the break
		names  string
	}{
		"pruned": {func(o *simulator.Options) { o.Oldest = 43 }, 21, "ledgers 22 to 42"},
		"hole":   {func(o *simulator.Options) { o.Holes = []uint32{40, 41, 42} }, 39, "ledgers 40 to 42"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 20)
			l := b.Listener()
			b.CatchUp(l)
			b.Chain.Grow(40)
			b.Horizon.Set(c.damage)

			wantError[*listener.HaltError](t, l.Run(t.Context()), c.names, "Start ledger:43, AcceptGap")
			b.WantExactlyOnce(testbed.Stream, between(b, 2, c.whole))
			if s := streamStatus(b, l); s.State != listener.Halted {
				t.Errorf("after the daemon has gone, the status is %s", s.State)
			}

			_, err := b.RunTo(l, listener.RunOptions{Start: listener.AtLedger(43), AcceptGap: true, Reason: "lost"})
			b.Must(err)
			b.WantExactlyOnce(testbed.Stream, slices.Concat(between(b, 2, c.whole), between(b, 43, 61)))

			if tally, err := b.RunTo(l, replayAll); err != nil || tally.Stale > 0 {
				t.Errorf("a replay across the accepted gap: %+v, %v", tally, err)
			}

			archive := b.Listener(reading(b.Serve(simulator.NewServer(b.Chain, simulator.Options{Frozen: 45}))))
			for _, part := range [][2]uint32{{41, 41}, {42, 42}, {c.whole + 1, 40}} {
				if len(streamStatus(b, l).Gaps) == 0 {
					t.Fatalf("the gap closed before ledgers %v were backfilled", part)
				}
				_, err = archive.Backfill(
					t.Context(),
					listener.Backfill{Start: listener.AtLedger(part[0]), End: listener.AtLedger(part[1]), By: byTester},
				)
				b.Must(err)
			}
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
			if gaps := streamStatus(b, l).Gaps; len(gaps) > 0 {
				t.Errorf("gaps are left: %+v", gaps)
			}
		})
	}
}

func TestAResetNetworkHaltsUntilTheStreamIsReset(t *testing.T) {
	for name, ledgers := range map[string]int{"the new chain is shorter": 10, "the new chain is longer": 60} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 30)
			l := b.Listener()
			b.CatchUp(l)
			_, err := l.Watch(t.Context(), "", []string{alice}, byTester)
			b.Must(err)
			old := b.Chain.Operations()

			b.Chain = simulator.NewChain(
				simulator.ChainOptions{Seed: 2, Start: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)},
			)
			b.Chain.Grow(ledgers)
			b.Horizon.SetChain(b.Chain)
			wantError[*listener.HaltError](t, l.Run(t.Context()), "Listener.ResetStream")
			_, err = l.Backfill(
				t.Context(),
				listener.Backfill{Start: listener.Oldest, End: listener.AtLedger(9), By: byTester},
			)
			wantError[*listener.HaltError](t, err, "Listener.ResetStream")
			b.WantExactlyOnce(testbed.Stream, old)

			archive, err := l.ResetStream(t.Context(), "", byTester)
			b.Must(err)
			_, err = b.RunTo(l, listener.RunOptions{Start: listener.Now})
			b.Must(err)
			b.WantExactlyOnce(archive, old)
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
			b.WantRows(`select stream_name from tidemark.watched_accounts`, testbed.Stream)
		})
	}
}

func TestAnotherChainUnderARunningStreamHaltsWithoutAnAnchor(t *testing.T) {
	b := newFixture(t, 10)
	l := b.Listener(onStream(func(s *listener.Stream) { s.Start = listener.Now }))
	b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Live, "")
	b.Chain.Close()
	b.AwaitTip(testbed.Stream)

	longer := simulator.NewChain(simulator.ChainOptions{Seed: 2, Start: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)})
	longer.Grow(40)
	b.Horizon.SetChain(longer)
	b.Await("the halt", func() bool { return streamStatus(b, l).State == listener.Halted })
	b.WantRows(`select ledger, feed_position from tidemark.horizon_cursors`, "12|0")
}

func TestAnotherNetworkHalts(t *testing.T) {
	b := newFixture(t, 10)
	b.CatchUp(b.Listener())
	other := simulator.NewChain(simulator.ChainOptions{Seed: 1, Passphrase: "Another Network ; 2026"})
	other.Grow(20) // the same operations, so only the passphrase tells
	wantError[*listener.HaltError](
		t,
		b.Listener(reading(b.Serve(simulator.NewServer(other, simulator.Options{})))).Run(t.Context()),
		"another network",
	)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestAHaltedStreamLeavesTheOthersRunning(t *testing.T) {
	b := newFixture(t, 10)
	holed := b.Serve(simulator.NewServer(b.Chain, simulator.Options{Holes: []uint32{5}}))
	l := b.Listener(func(c *listener.Config) {
		c.Streams = append(c.Streams, c.Streams[0])
		c.Streams[1].Name = "whole"
	}, reading(holed))
	b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Halted, "ledgers 5 to 5")
	b.Chain.Grow(10)
	b.AwaitTip("whole")
	b.WantExactlyOnce("whole", b.Chain.Operations())
}

func TestAnAnchorMayAgeOutOnAQuietChain(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(pay(alice, bob, "1"))
	for range 10 {
		b.Chain.Close()
	}
	b.CatchUp(b.Listener())
	b.Chain.Close(pay(alice, bob, "2"))
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 8 })
	b.CatchUp(b.Listener())
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestLaggingAndPrunedHostsBehindABalancerCostOnlyRetries(t *testing.T) {
	t.Parallel()
	b := testbed.On(t, pgtest.URL(t), simulator.ChainOptions{Seed: 5, Shape: simulator.Mainnet})
	b.Chain.Grow(16)
	host := func(o simulator.Options) *simulator.Server { return simulator.NewServer(b.Chain, o) }
	balancer := simulator.Balance(
		b.Horizon,
		host(simulator.Options{Lag: 7}),
		host(simulator.Options{}),
		host(simulator.Options{Holes: []uint32{4, 9}}),
		host(simulator.Options{Oldest: 8}),
	)
	_, err := b.RunTo(b.Listener(reading(b.Serve(balancer))), listener.RunOptions{Start: listener.AtLedger(2)})
	b.Must(err)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestARoundRobinBalancerInAnyPhaseCostsOnlyRetries(t *testing.T) {
	for name, bad := range map[string]simulator.Options{"stuck": {Frozen: 5}, "pruned": {Oldest: 30}} {
		for _, layout := range []string{"xo", "ox", "xoo", "oxo", "oox"} {
			t.Run(name+" "+layout, func(t *testing.T) {
				b := newFixture(t, 20)
				b.CatchUp(b.Listener())
				b.Chain.Grow(20)
				hosts := slices.Repeat([]http.Handler{b.Horizon}, len(layout))
				hosts[strings.Index(layout, "x")] = simulator.NewServer(b.Chain, bad)
				b.CatchUp(b.Listener(reading(b.Serve(simulator.Balance(hosts...)))))
				b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
			})
		}
	}
}

// rewriting serves the fixture's Horizon with a change to each query for operations.
func rewriting(b *testbed.Fixture, change func(url.Values)) func(*listener.Config) {
	return reading(b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); r.URL.Path == "/operations" && query.Get("limit") != "1" {
			change(query)
			r.URL.RawQuery = query.Encode()
		}
		b.Horizon.ServeHTTP(w, r)
	})))
}

func TestAProxyThatCapsPagesLosesNothing(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(slices.Repeat([]simulator.Tx{pay(alice, bob, "1")}, 25)...)
	b.CatchUp(b.Listener(rewriting(b, func(query url.Values) { query.Set("limit", "10") })))
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestOperationsServedAgainInALivePageAreJudged(t *testing.T) {
	b := newFixture(t, 0)
	old := tokensOf(
		b.Chain.Close(
			pay(alice, bob, "1"),
			pay(alice, bob, "2"),
			pay(alice, bob, "3"),
			pay(alice, bob, "4"),
		).Operations,
	)
	b.Horizon.Set(func(o *simulator.Options) { o.Edit[old[0]] = simulator.Edit{Hide: true} })
	b.CatchUp(b.Listener())
	b.Horizon.Set(func(o *simulator.Options) { clear(o.Edit) })
	b.Horizon.Tamper(old[1], "amount", `"9.0000000"`)
	b.Chain.Close(pay(alice, bob, "5"))
	b.CatchUp(b.Listener(rewriting(b, func(query url.Values) { query.Del("cursor"); query.Del("limit") })))
	b.WantRows(
		`select code from tidemark.event_rejections order by operation_id`,
		"STALE_INGESTION_EVENT",
		"EVENT_ID_CONFLICT",
	)
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "2", "3", "4", "5")
}

func TestAnEndpointThatLacksHistoryIsPassedOver(t *testing.T) {
	b := newFixture(t, 60)
	recent := b.Serve(simulator.NewServer(b.Chain, simulator.Options{Oldest: 25}))
	archive := b.Serve(simulator.NewServer(b.Chain, simulator.Options{Holes: []uint32{40}}))
	b.CatchUp(b.Listener(reading(recent, archive)))
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestSparseHistoryIsProvedEmpty(t *testing.T) {
	t.Parallel()
	shape := simulator.Sparse
	shape.EmptyLedgers = 0.999
	b := testbed.On(t, pgtest.URL(t), simulator.ChainOptions{Seed: 6, Shape: shape})
	b.Chain.Grow(17_000) // three ranges
	b.Horizon.Set(func(o *simulator.Options) { o.Holes = []uint32{16_500} })
	_, err := b.RunTo(b.Listener(), listener.RunOptions{})
	wantError[*listener.HaltError](t, err, "ledgers 16500 to 16500")
	b.WantExactlyOnce(testbed.Stream, between(b, 2, 16_499))
}
