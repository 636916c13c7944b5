package api_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/app/api"
	"github.com/tidemark/tidemark/listener"
)

// nested returns objects that nest so many levels.
func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels) + `"}"` + strings.Repeat("}", levels)
}

// padded returns a valid event of exactly size bytes.
func padded(size int) string {
	e := event("padded", size)
	return e[:1] + strings.Repeat(" ", size-len(e)) + e[1:]
}

// chunked hides a body's length from the client.
func chunked(parts ...io.Reader) io.Reader { return io.MultiReader(parts...) }

func TestARefusalNamesItsLimit(t *testing.T) {
	s := newServer(t)
	s.push(padded(1 << 20)).want(http.StatusAccepted)
	s.push(eventWith("c", 1, nested(63))).want(http.StatusAccepted)
	s.send("sender", "POST", events, chunked(strings.NewReader(padded(1<<20)))).want(http.StatusOK)

	s.send("sender", "POST", events, chunked(strings.NewReader(padded(1<<20+1)))).
		want(http.StatusRequestEntityTooLarge, "1 MiB")
	s.pushBatch(batchOf(padded(1<<20+1))).want(http.StatusOK, "rejected", "1 MiB")
	s.push(eventWith("c", 2, nested(64))).want(http.StatusBadRequest, "64 levels")
	s.push(eventWith("c", 2, nested(20_000))).want(http.StatusBadRequest, "64 levels")
	s.push(eventWith("c", 2, `{"a":[`+strings.Repeat("1e80,", 3000)+"0]}")).
		want(http.StatusBadRequest, "twice its size")
}

// pipes is a socket in memory, on which a fake clock works.
type pipes struct {
	accepted chan net.Conn
	once     sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error   { p.once.Do(func() { close(p.accepted) }); return nil }
func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

// inMemory serves the API without a database, and returns a function that sends
// the start of a request and reads until the server hangs up.
func inMemory(t *testing.T) func(start string) string {
	l, err := listener.New(nil, listener.Config{})
	if err != nil {
		t.Fatal(err)
	}
	socket := &pipes{accepted: make(chan net.Conn)}
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	go func() { _ = api.Serve(ctx, socket, api.New(l, keyring(t), zerolog.Nop()), nil, zerolog.Nop()) }()
	return func(start string) string {
		client, server := net.Pipe()
		defer client.Close()
		socket.accepted <- server
		go func() { _, _ = io.WriteString(client, start) }()
		answer, _ := io.ReadAll(client)
		return string(answer)
	}
}

func head(bearer, path, framing string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: test\r\nConnection: close\r\n"+
		"Authorization: Bearer %s%s\r\n%s\r\n\r\n", path, bearer, tokenAffix, framing)
}

func sized(length int) string { return fmt.Sprint("Content-Length: ", length) }

func wantIn(t *testing.T, answer string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			t.Errorf("got %q, want %q in it", answer, part)
		}
	}
}

func TestASlowClientIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, began := inMemory(t), time.Now()
		send("POST /api/v1/events HTTP/1.1\r\nHost: test\r\n")
		wantText(t, "the wait for headers", time.Since(began), "5s")
		wantIn(t, send(head("sender", events, sized(100))+"{"), "408 Request Timeout", "within 20s")
		wantText(t, "the wait for both", time.Since(began).Truncate(time.Second), "25s")
	})
}

func TestAnOversizedBodyIsRefusedUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := inMemory(t)
		wantIn(t, send(head("sender", events, sized(1<<20+1))), "413 Request Entity Too Large", "limit of 1 MiB")
		wantIn(t, send(head("sender", batch, sized(16<<20+1))), "413 Request Entity Too Large", "limit of 16 MiB")
	})
}

func TestOverloadGets429AndPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := inMemory(t)
		probe := head("sender", batch, sized(2)) + "{}"
		var stalled sync.WaitGroup
		stall := func(clients int, start string) {
			for range clients {
				stalled.Go(func() { wantIn(t, send(start), "408") })
				synctest.Wait()
			}
		}

		stall(50, head("sender", batch, sized(16<<20)))
		stall(50, head("sender", batch, "Transfer-Encoding: chunked"))
		wantIn(t, send(probe), "400 Bad Request") // bodies that are only announced keep nobody out
		stalled.Wait()

		stall(4, head("sender", batch, sized(16<<20-1))+strings.Repeat(" ", 5<<20))
		wantIn(t, send(probe), "429 Too Many Requests", "Retry-After: 1")
		wantIn(t, send(head("day-shift", replay, sized(2))+"{}"), "400 Bad Request")
		stalled.Wait()
		wantIn(t, send(probe), "400 Bad Request")
	})
}

func TestAnAnswerWaitsForItsCommit(t *testing.T) {
	s := newServer(t)
	s.push(event("c", 0)).want(http.StatusAccepted)
	lock, err := s.Pool.Begin(t.Context())
	s.Must(err)
	defer lock.Rollback(t.Context())
	_, err = lock.Exec(t.Context(), `select from tidemark.horizon_cursors for update`)
	s.Must(err)

	answered := make(chan answer, 1)
	go func() { answered <- s.push(event("c", 1)) }()
	s.Await("the push to meet the lock", func() bool {
		return s.Count(`pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`) > 0
	})
	if len(answered) > 0 {
		t.Fatal("the push was answered before its commit")
	}
	s.Must(lock.Rollback(t.Context()))
	(<-answered).want(http.StatusAccepted)
	s.WantRows(`select count(*) from tidemark.horizon_events`, "2")
}
