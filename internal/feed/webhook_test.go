package feed_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/internal/feed"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func push(b *testbed.Fixture, ids ...string) {
	l := b.Listener(func(c *listener.Config) { c.Push.Enabled = true })
	for _, id := range ids {
		const event = `{"contractId":"c","eventId":%q,"sequence":1,"timestamp":1,"type":"t","payload":{}}`
		_, err := l.Push(b.Context(), fmt.Appendf(nil, event, id))
		b.Must(err)
	}
}

// deliver runs a webhook on the pushed stream until the test ends.
func deliver(b *testbed.Fixture, pool *pgxpool.Pool, receiver http.HandlerFunc) {
	hook := feed.Webhook{Name: "books", URL: b.Serve(receiver), Secret: "whsec_" + strings.Repeat("abcd", 8)}
	db := postgres.OnPool(pool, ledger.DefaultSchema).DB
	b.Must(hook.Register(b.Context(), db, listener.PushedStream))
	var running sync.WaitGroup
	running.Go(func() { hook.Deliver(b.Context(), db, listener.PushedStream, func(error) {}) })
	b.Cleanup(running.Wait)
}

func awaitPosition(b *testbed.Fixture, position int) {
	b.Await("the delivery", func() bool { return b.Count(`tidemark.feed_readers where position = $1`, position) == 1 })
}

func TestAWebhookWaitsAsRetryAfterAsks(t *testing.T) {
	const wait = 2 * time.Second
	past := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC) // the receiver's clock is wrong
	for status, header := range map[int]string{429: "2", 503: past.Add(wait).Format(http.TimeFormat)} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			push(b, "a")
			var refused atomic.Pointer[time.Time]
			deliver(b, b.Pool, func(w http.ResponseWriter, _ *http.Request) {
				if now := time.Now(); refused.CompareAndSwap(nil, &now) {
					w.Header().Set("Date", past.Format(http.TimeFormat))
					w.Header().Set("Retry-After", header)
					w.WriteHeader(status)
				} else if waited := now.Sub(*refused.Load()); waited < wait {
					t.Errorf("it came back after %s", waited)
				}
			})
			awaitPosition(b, 1)
		})
	}
}

// eventCounter counts the rows that come from the feed.
type eventCounter struct{ atomic.Int64 }

func (c *eventCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, q pgx.TraceQueryStartData) context.Context {
	return context.WithValue(ctx, c, strings.Contains(q.SQL, "tidemark.feed("))
}

func (c *eventCounter) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, q pgx.TraceQueryEndData) {
	if ctx.Value(c) == true {
		c.Add(q.CommandTag.RowsAffected())
	}
}

func TestASlowOrFailingReceiverCostsOneReadOfEachEvent(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	push(b, strings.Split("abcdef", "")...)
	read, config := new(eventCounter), b.Pool.Config()
	config.ConnConfig.Tracer = read
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	b.Must(err)
	t.Cleanup(pool.Close)

	var posts atomic.Int64
	deliver(b, pool, func(w http.ResponseWriter, _ *http.Request) {
		if posts.Add(1) == 4 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		time.Sleep(400 * time.Millisecond)
	})
	if awaitPosition(b, 6); read.Load() != 6 || posts.Load() != 7 {
		t.Errorf("it read %d events and made %d posts, want 6 and 7", read.Load(), posts.Load())
	}
}

func TestEventsThatARestoreUndidAreNotSent(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	b := testbed.On(t, server.URL(), simulator.ChainOptions{})
	push(b, "first")
	held, restored := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(held)
		<-restored
	})
	var posts atomic.Int64
	deliver(b, b.Pool, func(w http.ResponseWriter, r *http.Request) {
		var e feed.Event
		if err := json.UnmarshalRead(r.Body, &e); err != nil || e.OperationID != "c:undone:1" {
			return
		}
		if hold(); posts.Add(1) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	awaitPosition(b, 1)
	server.Snapshot()
	b.Pool.Reset()
	push(b, "undone")
	<-held
	server.Restore() // the webhook's position stays as it is
	b.Pool.Reset()
	push(b, "second", "third")
	close(restored)

	if awaitPosition(b, 3); posts.Load() != 1 {
		t.Errorf("the undone event was posted %d times, want only the once before the restore", posts.Load())
	}
}
