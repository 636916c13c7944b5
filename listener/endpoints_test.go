package listener_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

func awaitLiveOn(b *testbed.Fixture, l *listener.Listener, url string) {
	b.Helper()
	b.Await("the stream to be live on "+url, func() bool {
		r := l.Reports()[testbed.Stream]
		return "http://"+r.Endpoint == url && r.State == listener.Live
	})
}

// awaitRoots waits until a server's root has been asked for a few more times.
func awaitRoots(b *testbed.Fixture, server *simulator.Server) {
	b.Helper()
	before := server.Requests()["/"]
	b.Await("more looks at an endpoint", func() bool { return server.Requests()["/"] >= before+2 })
}

func TestAnEndpointThatMovesButIsFarBehindIsLeftUntilItIsLevel(t *testing.T) {
	b := newFixture(t, 60)
	b.Horizon.Set(func(o *simulator.Options) { o.Lag = 50 })
	current := b.Serve(simulator.NewServer(b.Chain, simulator.Options{}))
	keepClosing(b, func() { b.Chain.Close() })
	l := b.Listener(impatient, reading(b.HorizonURL, current))
	b.Start(l, listener.RunOptions{})
	awaitLiveOn(b, l, current)

	b.Horizon.Set(func(o *simulator.Options) { o.Lag = 8 })
	pages := b.Horizon.Requests()["/ledgers"]
	awaitRoots(b, b.Horizon)
	if b.Horizon.Requests()["/ledgers"] != pages {
		t.Error("the stream went back to an endpoint that still lags")
	}
	b.Horizon.Set(func(o *simulator.Options) { o.Lag = 0 })
	awaitLiveOn(b, l, b.HorizonURL)
}

func TestAnEndpointAheadOnAnotherChainIsNotChangedTo(t *testing.T) {
	b := newFixture(t, 5)
	b.CatchUp(b.Listener())
	chain := simulator.NewChain(simulator.ChainOptions{Seed: 2})
	closeEmpty(chain, 5000)
	other := simulator.NewServer(chain, simulator.Options{})
	otherURL := b.Serve(other)
	keepClosing(b, func() { b.Chain.Close() })
	l := b.Listener(impatient, reading(b.HorizonURL, otherURL))
	b.Start(l, listener.RunOptions{})
	b.Await("two trials of the other endpoint", func() bool {
		if "http://"+l.Reports()[testbed.Stream].Endpoint == otherURL {
			t.Fatal("the stream changed to another chain")
		}
		return other.Requests()["/"] >= 4
	})
}

func TestASlowFallbackIsNotLeftBeforeItHasPassedAHole(t *testing.T) {
	b := newFixture(t, 30)
	b.Horizon.Set(func(o *simulator.Options) { o.Holes = []uint32{21} })
	_, err := b.RunTo(b.Listener(), listener.RunOptions{End: listener.AtLedger(20)})
	b.Must(err)

	// The fallback holds its pages back until the stream has twice had the time to compare endpoints.
	fallback := simulator.NewServer(b.Chain, simulator.Options{})
	slow := b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for roots := fallback.Requests()["/"]; r.URL.Path == "/operations" && r.URL.Query().Get("limit") != "1" &&
			fallback.Requests()["/"] < roots+7 && r.Context().Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		if r.Context().Err() != nil {
			t.Error("the stream left the fallback before it had read from it")
		}
		fallback.ServeHTTP(w, r)
	}))
	_, err = b.RunTo(
		b.Listener(impatient, reading(b.HorizonURL, slow)),
		listener.RunOptions{End: listener.AtLedger(21)},
	)
	b.Must(err)
	b.WantExactlyOnce(testbed.Stream, between(b, 2, 21))
}

func TestNowIsNotTakenFromAnEndpointThatIsFarBehind(t *testing.T) {
	b := newFixture(t, 60)
	behind := b.Serve(simulator.NewServer(b.Chain, simulator.Options{Lag: 50}))
	_, err := b.RunTo(b.Listener(impatient, reading(behind, b.HorizonURL)), listener.RunOptions{End: listener.Now})
	b.Must(err)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestTheTipStaysFreshDuringCatchUp(t *testing.T) {
	b := newFixture(t, 5)
	var waiting atomic.Bool
	release := make(chan struct{})
	defer close(release)
	l := b.Listener(func(c *listener.Config) { c.StallAfter = time.Second },
		reading(b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/transactions") {
				waiting.Store(true)
				<-release
			}
			b.Horizon.ServeHTTP(w, r)
		}))))
	b.Start(l, listener.RunOptions{})
	b.Await("the catch-up to be under way", waiting.Load)
	pages := b.Horizon.Requests()["/ledgers"]
	b.Chain.Grow(21)
	b.Await("the new tip", func() bool { return l.Reports()[testbed.Stream].Tip == b.Chain.Latest() })
	if b.Horizon.Requests()["/ledgers"] != pages {
		t.Error("the tip moved only once reading had begun anew")
	}
}
