package listener_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/internal/test/wire"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

var replayAll = listener.RunOptions{Start: listener.Oldest}

func TestEveryOperationIsAppliedOnce(t *testing.T) {
	b := newFixture(t, 300)
	var told subscriber
	tally := b.CatchUp(b.Listener(told.subscribe))

	truth := b.Chain.Operations()
	b.WantExactlyOnce(testbed.Stream, truth)
	b.WantRows(`select paging_token from tidemark.horizon_cursors`, fmt.Sprint(truth[len(truth)-1].ID))
	if tally != (ledger.Tally{Applied: int64(len(truth))}) || !slices.Equal(told.tokens, tokensOf(truth)) {
		t.Errorf("got %+v and %d calls of OnEvent for %d operations", tally, len(told.tokens), len(truth))
	}
	if n := b.Count(
		`tidemark.horizon_events where payload->'transaction'->>'memo' like '%' || chr(65533) || '%'`,
	); n == 0 {
		t.Error("no memo needed an escape, so ->> was not tried on one")
	}
}

func TestOnEventFiresAfterTheCommit(t *testing.T) {
	b := newFixture(t, 10)
	var unseen, calls int
	b.CatchUp(b.Listener(func(c *listener.Config) {
		c.OnEvent = func(_ string, e *projection.Event) {
			calls++
			unseen += 1 - b.Count(`tidemark.horizon_events where operation_id = $1`, e.OperationID)
			panic("a subscriber's panic must not stop the stream")
		}
	}))
	if unseen > 0 || calls != b.Chain.Count() {
		t.Errorf("%d calls for %d operations, %d of them before the commit", calls, b.Chain.Count(), unseen)
	}
}

func TestAReplayedRangeWritesNothingAndTellsNobody(t *testing.T) {
	for name, dialect := range map[string]simulator.Dialect{
		"same": simulator.CurrentDialect, "old": simulator.OldDialect, "older": simulator.PreMuxedDialect,
	} {
		t.Run(name+" host", func(t *testing.T) {
			b := newFixture(t, 200)
			b.CatchUp(b.Listener())
			before := b.Snapshot()

			var told subscriber
			other := b.Serve(simulator.NewServer(b.Chain, simulator.Options{Dialect: dialect, Gzip: true}))
			tally, err := b.RunTo(b.Listener(told.subscribe, reading(other)), replayAll)
			b.Must(err)
			if tally != (ledger.Tally{Duplicate: int64(b.Chain.Count())}) || told.tokens != nil ||
				b.Snapshot() != before {
				t.Errorf(
					"got %+v and %d calls of OnEvent; rows changed: %t",
					tally,
					len(told.tokens),
					b.Snapshot() != before,
				)
			}
		})
	}
}

func TestAConflictLeavesEverythingUntouched(t *testing.T) {
	b := newFixture(t, 5)
	paid := b.Chain.Close(pay(alice, bob, "5")).Operations[0].ID
	b.Chain.Grow(5)
	b.CatchUp(b.Listener())
	before := b.Snapshot()

	b.Horizon.Tamper(paid, "amount", `"500.0000000"`)
	for range 2 {
		if tally, err := b.RunTo(
			b.Listener(),
			replayAll,
		); tally.Conflict != 1 ||
			tally.Duplicate != int64(b.Chain.Count()-1) {
			t.Errorf("got %+v, %v", tally, err)
		}
	}
	b.WantRows(
		`select operation_id, code, count, payload->>'amount', detail like '%differs in amount'
			from tidemark.event_rejections`,
		fmt.Sprintf("%d|EVENT_ID_CONFLICT|2|500.0000000|t", paid),
	)
	if b.Snapshot() != before {
		t.Error("the conflict changed rows")
	}
}

func TestAStaleOperationLeavesEverythingUntouched(t *testing.T) {
	b := newFixture(t, 0)
	late := b.Chain.Close(pay(alice, bob, "1"), pay(alice, bob, "2"), pay(alice, bob, "3")).Operations[1].ID
	b.Horizon.Set(func(o *simulator.Options) { o.Edit[late] = simulator.Edit{Hide: true} })
	b.CatchUp(b.Listener())
	before := b.Snapshot()

	b.Horizon.Set(func(o *simulator.Options) { clear(o.Edit) })
	if tally, err := b.RunTo(b.Listener(), replayAll); tally != (ledger.Tally{Duplicate: 2, Stale: 1}) {
		t.Errorf("got %+v, %v", tally, err)
	}
	b.WantRows(
		`select operation_id, code from tidemark.event_rejections`,
		fmt.Sprintf("%d|STALE_INGESTION_EVENT", late),
	)
	if b.Snapshot() != before {
		t.Error("the stale operation changed rows")
	}
}

func TestBadOperationsDoNotHoldUpTheirNeighbours(t *testing.T) {
	b := newFixture(t, 0)
	payment := simulator.Payment(bob, simulator.Native, "1")
	b.Chain.Close(simulator.Tx{Ops: []simulator.Op{
		payment,
		simulator.Unknown(27),
		simulator.Unknown(28).With("type", `"teleport"`),
		payment.With("amount", `"n/a"`),
		simulator.Invoke(
			simulator.Contract("c"),
			"f",
		).With(
			"parameters",
			`[{"type":"n/a","value":"n/a"},{"type":"n/a","value":"n/a"}]`,
		),
		payment.With("type", `7`),
		payment.With("extra", `{"a":1,"a":2}`),
		payment.With("paging_token", `"nonsense"`),
		payment.With("a_future_field", `"is kept"`),
	}})
	if tally := b.CatchUp(b.Listener()); tally != (ledger.Tally{Applied: 2, Quarantined: 4, Invalid: 3}) {
		t.Errorf("got %+v", tally)
	}
	b.WantRows(`select paging_token & 4095, reason from tidemark.event_quarantine order by 1`,
		"2|UNKNOWN_OPERATION_TYPE", "3|UNKNOWN_OPERATION_TYPE", "4|UNDECODABLE", "5|UNDECODABLE")
	b.WantRows(
		`select operation_id::bigint & 4095 from tidemark.event_rejections where code = 'INVALID_EVENT' order by 1`,
		"6",
		"7",
		"8",
	)
	b.WantRows(
		`select transfers.paging_token & 4095, feed_position, payload->>'a_future_field'
			from tidemark.transfers join tidemark.horizon_events using (operation_id) order by 1`,
		"1|1|",
		"9|2|is kept",
	)
}

func TestKeysAreScopedByStream(t *testing.T) {
	b := newFixture(t, 50)
	b.CatchUp(b.Listener(func(c *listener.Config) {
		c.Streams = append(c.Streams, c.Streams[0])
		c.Streams[1].Name = "second"
	}))
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	b.WantExactlyOnce("second", b.Chain.Operations())
}

func TestConcurrentDeliveriesApplyOnce(t *testing.T) {
	t.Parallel()
	b := testbed.On(t, pgtest.URL(t), simulator.ChainOptions{Seed: 3, Shape: simulator.Mainnet})
	b.Chain.Grow(12) // several ranges
	var told subscriber
	var applied atomic.Int64
	var writers sync.WaitGroup
	for range 3 {
		l := b.Listener(told.subscribe)
		writers.Go(func() {
			tally, err := b.RunTo(l, replayAll)
			applied.Add(tally.Applied)
			if err != nil || tally.Applied+tally.Duplicate != int64(b.Chain.Count()) {
				t.Errorf("got %+v, %v", tally, err)
			}
		})
	}
	writers.Wait()
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	if slices.Sort(
		told.tokens,
	); applied.Load() != int64(b.Chain.Count()) ||
		!slices.Equal(told.tokens, tokensOf(b.Chain.Operations())) {
		t.Errorf(
			"%d applied and %d calls of OnEvent for %d operations",
			applied.Load(),
			len(told.tokens),
			b.Chain.Count(),
		)
	}
}

// throughProxy makes the fixture's listeners reach Postgres through a proxy.
func throughProxy(b *testbed.Fixture) (*wire.Proxy, *testbed.Fixture) {
	proxy, err := wire.New(b.DatabaseURL)
	b.Must(err)
	b.Cleanup(proxy.Close)
	proxied := *b
	proxied.Pool = b.Connect(proxy.URL())
	return proxy, &proxied
}

// The batch has an applied, a quarantined and a rejected event, so it makes every kind of write.
func TestAFailureAtAnyWriteCostsOnlyARetry(t *testing.T) {
	writes := []string{
		"insert into tidemark.event_rejections",
		`copy "tidemark"."horizon_events"`,
		`copy "tidemark"."transfers"`,
		`copy "tidemark"."contract_calls"`,
		`copy "tidemark"."event_quarantine"`,
		"with moved as",
		"update tidemark.horizon_cursors",
		"commit",
	}
	for _, write := range writes {
		for name, verdict := range map[string]wire.Verdict{"cut": wire.Cut, "answer lost": wire.LoseAnswer} {
			t.Run(write+", "+name, func(t *testing.T) {
				b := newFixture(t, 0)
				good := b.Chain.Close(pay(alice, bob, "1"), simulator.Tx{Ops: []simulator.Op{
					simulator.Invoke(simulator.Contract("c"), "f"), simulator.Unknown(27),
					simulator.Trust(simulator.Asset("A", bob)).With("type", ""),
				}}).Operations[:2]

				proxy, proxied := throughProxy(b)
				var inBatch, struck atomic.Bool
				proxy.SetHook(wire.Once(verdict, func(m wire.Message) bool {
					if strings.Contains(m.SQL(), writes[0]) {
						inBatch.Store(true)
					}
					return inBatch.Load() && strings.HasPrefix(strings.TrimSpace(m.SQL()), write) && !struck.Swap(true)
				}))
				var told subscriber
				tally := proxied.CatchUp(proxied.Listener(told.subscribe))

				if !struck.Load() || tally != (ledger.Tally{Applied: 2, Quarantined: 1, Invalid: 1}) ||
					!slices.Equal(told.tokens, tokensOf(good)) {
					t.Errorf("struck: %t; got %+v, and OnEvent for %v", struck.Load(), tally, told.tokens)
				}
				b.WantRows(
					`select (select array_agg(feed_position order by paging_token) from tidemark.horizon_events),
						(select count(*) from tidemark.transfers),
					(select count(*) from tidemark.contract_calls), (select count(*) from tidemark.event_quarantine),
					(select sum(count) from tidemark.event_rejections)`,
					"{1,2,NULL}|1|1|1|1",
				)
			})
		}
	}
}

func TestAConnectionThatOnlyTheClientHasLostDoesNotKeepTheLock(t *testing.T) {
	b := newFixture(t, 20)
	proxy, proxied := throughProxy(b)
	proxy.SetHook(
		wire.Once(
			wire.Stall,
			func(m wire.Message) bool { return strings.HasPrefix(m.SQL(), `copy "tidemark"."transfers"`) },
		),
	)
	proxied.CatchUp(proxied.Listener(hasty))
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

// hasty gives transfers a short time limit.
func hasty(c *listener.Config) {
	c.Streams[0].Projections = []projection.Projection{projection.Transfers(), projection.ContractCalls()}
	c.Streams[0].Projections[0].Timeout = 500 * time.Millisecond
}

func TestATimeoutIsRetried(t *testing.T) {
	b := newFixture(t, 20)
	b.Listener() // migrates
	blocker, err := b.Pool.Begin(t.Context())
	b.Must(err)
	_, err = blocker.Exec(t.Context(), `lock tidemark.transfers`)
	b.Must(err)

	l := b.Listener(hasty)
	b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Stalled, "time limit")
	if b.Count(`tidemark.horizon_events`)+b.Count(`tidemark.event_quarantine`) != 0 {
		t.Error("the batch that timed out left rows")
	}

	b.Must(blocker.Rollback(t.Context()))
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestTheListenerOutlivesACrashAndARestoreOfPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	b := testbed.On(t, server.URL(), simulator.ChainOptions{Seed: 4})
	b.Chain.Grow(30)
	proxy, proxied := throughProxy(b)
	crashed := make(chan struct{})
	proxy.SetHook(wire.Once(wire.Pass, func(m wire.Message) bool {
		if !strings.HasPrefix(m.SQL(), `copy "tidemark"."transfers"`) { // the events are written by now
			return false
		}
		select {
		case <-crashed:
		default:
			server.Crash()
			close(crashed)
		}
		return true
	}))
	b.Start(proxied.Listener(), listener.RunOptions{})
	<-crashed
	server.Start()
	b.Pool.Reset()
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())

	server.Snapshot()
	b.Chain.Grow(30)
	b.AwaitTip(testbed.Stream)
	server.Restore()
	b.Pool.Reset()
	b.Chain.Grow(30)
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}
