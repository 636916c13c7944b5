package listener_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/internal/test/wire"
	"github.com/tidemark/tidemark/listener"
)

func impatient(c *listener.Config) { c.StallAfter = 2 * time.Second }

// keepClosing closes a ledger every few moments until the test ends.
func keepClosing(b *testbed.Fixture, closeLedger func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		retry.Every(b.Context(), 100*time.Millisecond, closeLedger)
	}()
	b.Cleanup(func() { <-done })
}

func TestTheTipIsFollowed(t *testing.T) {
	for _, poll := range []bool{false, true} {
		t.Run(fmt.Sprint("poll ", poll), func(t *testing.T) {
			b := newFixture(t, 5)
			l := b.Listener(onStream(func(s *listener.Stream) { s.Poll = poll }))
			b.Start(l, listener.RunOptions{})
			b.AwaitTip(testbed.Stream)
			for range 3 {
				b.Chain.Close(pay(alice, bob, "1")) // a lone operation, with nothing behind it to fill a batch
				b.AwaitTip(testbed.Stream)
			}
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
			if streamed := b.Horizon.Requests()["/ledgers stream"] > 0; streamed == poll ||
				l.Ready(t.Context()) != nil {
				t.Errorf("streamed: %t; ready: %v", streamed, l.Ready(t.Context()))
			}
		})
	}
}

func TestTransportFaultsAreNeverOutcomes(t *testing.T) {
	for name, fault := range map[string]func(n int) simulator.Fault{
		"cut":          func(n int) simulator.Fault { return simulator.Cut(n * 97 % 3000) },
		"error frame":  func(n int) simulator.Fault { return simulator.ErrorFrame(n % 2) },
		"HTML":         func(int) simulator.Fault { return simulator.HTML() },
		"bare 429":     func(n int) simulator.Fault { return []simulator.Fault{simulator.Throttle(0), {}}[n/3%2] },
		"5xx":          func(n int) simulator.Fault { return simulator.Status([]int{500, 502, 503, 504}[n/3%4]) },
		"at capacity":  func(int) simulator.Fault { return simulator.AtCapacity() },
		"lagging host": func(int) simulator.Fault { return simulator.Lagging(3) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 80)
			var requests atomic.Int64
			b.Horizon.Set(func(o *simulator.Options) {
				o.Fault = func(*http.Request) (none simulator.Fault) {
					if n := int(requests.Add(1)); n%3 == 0 {
						return fault(n)
					}
					return none
				}
			})
			b.Start(b.Listener(impatient), listener.RunOptions{})
			for range 4 {
				b.Chain.Grow(2)
				b.AwaitTip(testbed.Stream)
			}
			b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
			b.WantRows(`select detail from tidemark.event_rejections`)
		})
	}
}

func TestASilentStreamIsNoticed(t *testing.T) {
	b := newFixture(t, 5)
	var silenced atomic.Bool
	b.Horizon.Set(func(o *simulator.Options) {
		o.Fault = func(r *http.Request) (none simulator.Fault) {
			if r.Header.Get("Accept") != "text/event-stream" {
				return none
			}
			silenced.Store(true)
			return simulator.Silence(0)
		}
	})
	b.Start(b.Listener(impatient), listener.RunOptions{})
	b.Await("a silent stream", silenced.Load)
	b.Chain.Close(pay(alice, bob, "1"))
	b.AwaitTip(testbed.Stream)
}

func TestAStoppedHorizonIsUnreadyAndAQuietChainIsNot(t *testing.T) {
	b := newFixture(t, 5)
	l := b.Listener(impatient)
	b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Stalled, "its newest ledger has been 6")

	keepClosing(b, func() { b.Chain.Close() })
	b.Await("longer than a stall of empty ledgers", func() bool { return l.Reports()[testbed.Stream].Reached > 50 })
	b.Await("readiness", func() bool { return l.Ready(t.Context()) == nil })
}

func TestFailoverAndReturnWithAKeyEach(t *testing.T) {
	b := newFixture(t, 5)
	b.Horizon.Set(func(o *simulator.Options) { o.Key = simulator.Key{Value: "first-key"} })
	spare := b.Serve(
		simulator.NewServer(b.Chain, simulator.Options{Key: simulator.Key{Value: "second-key", Header: "X-Api-Key"}}),
	)
	l := b.Listener(impatient, onStream(func(s *listener.Stream) {
		s.Horizon = []listener.Endpoint{
			{URL: b.HorizonURL + "/first-key"},
			{URL: spare, Headers: map[string]string{"X-Api-Key": "second-key"}},
		}
	}))
	awaitEndpoint := func(url string) {
		b.Await("the endpoint "+url, func() bool {
			r := l.Reports()[testbed.Stream]
			return "http://"+r.Endpoint == url && r.State == listener.Live
		})
	}
	keepClosing(b, func() { b.Chain.Grow(1) })
	stop := b.Start(l, listener.RunOptions{})
	awaitEndpoint(b.HorizonURL)
	frozen := b.Chain.Latest()
	b.Horizon.Set(func(o *simulator.Options) { o.Frozen = frozen })
	awaitEndpoint(spare)
	b.Horizon.Set(func(o *simulator.Options) { o.Frozen = 0 })
	awaitEndpoint(b.HorizonURL)

	b.Must(stop())
	last := b.Chain.Latest()
	_, err := b.RunTo(l, listener.RunOptions{End: listener.AtLedger(last)})
	b.Must(err)
	b.WantExactlyOnce(testbed.Stream, between(b, 2, last))
}

func TestARefusedKeyIsSaidAndNeverShown(t *testing.T) {
	const key = "wrong-secret-key"
	b := newFixture(t, 5)
	b.Horizon.Set(func(o *simulator.Options) { o.Key = simulator.Key{Value: "right", Query: "key"} })
	var log bytes.Buffer
	l := b.Listener(reading("http://user:"+key+"@127.0.0.1:1/"+key, b.HorizonURL+"?key="+key),
		func(c *listener.Config) { c.Logger = zerolog.New(zerolog.SyncWriter(&log)) })
	stop := b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Stalled, "the key was refused")
	b.Must(stop())
	shown := log.String() + fmt.Sprint(
		l.Check(t.Context()),
		b.Rows(`select * from tidemark.heartbeats full join tidemark.stream_leaders using (holder)`),
	)
	if strings.Contains(shown, key) || !strings.Contains(shown, "connection refused") {
		t.Errorf("what is shown: %s", shown)
	}
}

func TestRequestsKeepToTheRateLimit(t *testing.T) {
	for name, c := range map[string]struct {
		limit   simulator.RateLimit
		maxRate float64
		refused float64 // the largest share of requests
	}{
		"with headers":    {simulator.RateLimit{Burst: 20, PerSecond: 20}, 0, 0.15},
		"without headers": {simulator.RateLimit{Burst: 5, PerSecond: 20, NoHeaders: true}, 0, 0.4},
		"under a cap":     {simulator.RateLimit{Burst: 15, PerSecond: 25, NoHeaders: true}, 15, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.On(t, pgtest.URL(t), simulator.ChainOptions{Seed: 7, Shape: simulator.Mainnet})
			b.Chain.Grow(10)
			b.Horizon.Set(func(o *simulator.Options) { o.RateLimit = c.limit })
			var requests, refused atomic.Int64
			url := b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				b.Horizon.ServeHTTP(w, r)
				if strings.Contains(w.Header().Get("Content-Type"), "problem") {
					refused.Add(1)
				}
			}))
			b.CatchUp(b.Listener(func(config *listener.Config) { // two streams share the host
				config.Streams[0].Horizon = []listener.Endpoint{{URL: url, MaxRate: c.maxRate}}
				config.Streams = append(config.Streams, config.Streams[0])
				config.Streams[1].Name = "second"
			}))
			b.WantExactlyOnce("second", b.Chain.Operations())
			if float64(refused.Load()) > c.refused*float64(requests.Load()) {
				t.Errorf("%d of %d requests were refused", refused.Load(), requests.Load())
			}
		})
	}
}

func TestAnUnreachableDatabaseIsRetried(t *testing.T) {
	b := newFixture(t, 10)
	proxy, proxied := throughProxy(b)
	var refused atomic.Int64
	proxy.SetHook(func(wire.Message) wire.Verdict {
		refused.Add(1)
		return wire.Cut
	})
	l, err := listener.New(proxied.Pool, b.Config())
	b.Must(err)
	b.Start(l, listener.RunOptions{})
	b.Await("several attempts", func() bool { return refused.Load() > 4 })
	if l.Ready(t.Context()) == nil || !l.Alive() {
		t.Error("without a database, the listener should be alive and not ready")
	}
	proxy.SetHook(nil)
	b.AwaitTip(testbed.Stream)
}
