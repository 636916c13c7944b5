package listener_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

var followingCarol = onStream(func(s *listener.Stream) { s.Account = carol })

func isFeed(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/accounts/") }

// payCarol closes a ledger with a deposit, and three empty ones.
func payCarol(b *testbed.Fixture, deposits int) (operations []simulator.Operation) {
	for range deposits {
		operations = append(operations, b.Chain.Close(pay(alice, carol, "1")).Operations...)
		closeEmpty(b.Chain, 3)
	}
	return operations
}

func loseFeeds(o *simulator.Options) {
	o.Fault = func(r *http.Request) (none simulator.Fault) {
		if isFeed(r) {
			return simulator.Status(http.StatusNotFound)
		}
		return none
	}
}

func TestARangeOfAnAccountsFeedOutlastsAnswersThatLackOperations(t *testing.T) {
	for name, c := range map[string]struct {
		host    simulator.Options
		answers int64
		only    string // in the query
	}{
		"lagging":                    {simulator.Options{Lag: 6}, 5, ""},
		"lagging pages":              {simulator.Options{Lag: 6}, 8, "order=asc"},
		"lagging behind the account": {simulator.Options{Frozen: 3}, 10, ""},
		"pruned":                     {simulator.Options{Oldest: 9}, 1, "order=asc"},
		"pruned of everything":       {simulator.Options{Oldest: 14}, 10, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 0)
			closeEmpty(b.Chain, 3)
			hers := payCarol(b, 3)
			other := simulator.NewServer(b.Chain, c.host)
			var answers atomic.Int64
			url := b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if isFeed(r) && strings.Contains(r.URL.RawQuery, c.only) && answers.Add(1) <= c.answers {
					other.ServeHTTP(w, r)
				} else {
					b.Horizon.ServeHTTP(w, r)
				}
			}))
			b.CatchUp(b.Listener(followingCarol, reading(url)))
			b.WantExactlyOnce(testbed.Stream, hers)
		})
	}
}

func TestARangeOfAnAccountsFeedDoesNotEndWhileTheFeedLags(t *testing.T) {
	b := newFixture(t, 0)
	hers := payCarol(b, 3)
	b.Horizon.Set(func(o *simulator.Options) {
		o.Fault = func(r *http.Request) (none simulator.Fault) {
			if isFeed(r) {
				return simulator.Lagging(6)
			}
			return none
		}
	})
	l := b.Listener(followingCarol, impatient)
	b.Start(l, listener.RunOptions{End: listener.AtLedger(b.Chain.Latest())})
	awaitState(b, l, listener.Stalled, "the account's feed has only reached ledger 7")
	b.Horizon.Set(func(o *simulator.Options) { o.Fault = nil })
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, hers)
}

func TestAFeedBehindARoundRobinBalancerIsNotTakenForLost(t *testing.T) {
	t.Parallel()
	for phase := range int64(2) {
		b := testbed.New(t)
		payCarol(b, 1)
		closeEmpty(b.Chain, 10)
		b.CatchUp(b.Listener(followingCarol))
		closeEmpty(b.Chain, 2)

		// Between two requests for the feed, a request for the root goes to the other host.
		pruned := simulator.NewServer(b.Chain, simulator.Options{Oldest: 9})
		var turn atomic.Int64
		url := b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if (isFeed(r) || r.URL.Path == "/" && turn.Load() > 0) && turn.Add(1)%2 == phase {
				pruned.ServeHTTP(w, r)
			} else {
				b.Horizon.ServeHTTP(w, r)
			}
		}))
		var log strings.Builder
		b.CatchUp(b.Listener(followingCarol, reading(url), func(c *listener.Config) {
			c.Logger = zerolog.New(zerolog.SyncWriter(&log))
		}))
		if strings.Contains(log.String(), "lost its history") {
			t.Errorf("in phase %d: %s", phase, &log)
		}
	}
}

func TestAFeedThatLosesItsHistoryIsLeftForAnotherEndpoint(t *testing.T) {
	for name, readBefore := range map[string]bool{"after a deposit": true, "before the first deposit": false} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 3)
			var hers []simulator.Operation
			if readBefore {
				hers = payCarol(b, 1)
			}
			sound := b.Serve(simulator.NewServer(b.Chain, simulator.Options{}))
			l := b.Listener(followingCarol, impatient, reading(b.HorizonURL, sound))
			b.Start(l, listener.RunOptions{})
			b.AwaitTip(testbed.Stream)
			b.Horizon.Set(loseFeeds)
			hers = append(hers, payCarol(b, 1)...)
			keepClosing(b, func() { b.Chain.Close() })
			awaitLiveOn(b, l, sound)
			b.AwaitTip(testbed.Stream)
			b.WantExactlyOnce(testbed.Stream, hers)
		})
	}
}

func TestALostFeedIsUnreadyUntilItsHistoryIsPrunedAnyway(t *testing.T) {
	b := newFixture(t, 0)
	hers := payCarol(b, 1)
	b.CatchUp(b.Listener(followingCarol))
	b.Horizon.Set(loseFeeds)
	closeEmpty(b.Chain, 3)
	l := b.Listener(followingCarol)
	b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Stalled, "the account's feed has lost its history")
	b.WantRows(`select ledger from tidemark.horizon_cursors`, "5")

	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 4 })
	b.AwaitTip(testbed.Stream)
	b.Horizon.Set(func(o *simulator.Options) { o.Fault = nil })
	hers = append(hers, payCarol(b, 1)...)
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, hers)
}

func TestAStreamThatIsGivenAnAccountDoesNotSeekItsOldAnchorInTheFeed(t *testing.T) {
	b := newFixture(t, 0)
	before := b.Chain.Close(pay(alice, bob, "1")).Operations
	b.CatchUp(b.Listener())
	b.Chain.Close()
	b.CatchUp(b.Listener(followingCarol))
	hers := payCarol(b, 1)
	b.CatchUp(b.Listener(followingCarol))
	b.WantExactlyOnce(testbed.Stream, slices.Concat(before, hers))
}

func TestAnAccountsFeedIsReadBehindAProxyThatDropsLinks(t *testing.T) {
	b := newFixture(t, 0)
	hers := payCarol(b, 3)
	url := b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		b.Horizon.ServeHTTP(answer, r)
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, strings.ReplaceAll(answer.Body.String(), `"self"`, `"gone"`))
	}))
	b.CatchUp(b.Listener(followingCarol, reading(url)))
	b.WantExactlyOnce(testbed.Stream, hers)
}
