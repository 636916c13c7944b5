// Package wire is a proxy between a Postgres client and its server, through
// which tests inject faults at an exact message and benchmarks add latency.
//
// This loses the answer to a COMMIT that the server has carried out:
//
//	proxy, err := wire.New(databaseURL)
//	if err != nil {
//		return err
//	}
//	defer proxy.Close()
//	proxy.SetHook(wire.Once(wire.LoseAnswer, func(m wire.Message) bool { return m.SQL() == "commit" }))
//	conn, err := pgx.Connect(ctx, proxy.URL())
//
// The proxy listens on loopback and reaches the server by TCP or a Unix socket.
// It has to read the traffic, so it declines encryption.
package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Proxy relays connections to one server. It is safe for concurrent use.
type Proxy struct {
	url              string
	network, address string // the server's
	listener         net.Listener
	running          sync.WaitGroup

	hook  atomic.Pointer[Hook]
	delay atomic.Int64 // one way, as a time.Duration

	mu     sync.Mutex
	links  map[*link]struct{}
	closed bool
}

// New starts a proxy for the server at a postgres:// URL. It passes everything
// until told otherwise.
func New(databaseURL string) (*Proxy, error) {
	parsed, err := url.Parse(databaseURL)
	if err != nil || !strings.HasPrefix(parsed.Scheme, "postgres") {
		return nil, errors.New("wire: the database must be given as a postgres:// URL")
	}
	config, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		return nil, fmt.Errorf("wire: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("wire: %w", err)
	}
	p := &Proxy{url: redirect(*parsed, listener.Addr()), listener: listener, links: map[*link]struct{}{}}
	p.network, p.address = pgconn.NetworkAddress(config.Host, config.Port)
	p.running.Go(p.accept)
	return p, nil
}

// redirect points a database URL at addr, without TLS.
func redirect(u url.URL, addr net.Addr) string {
	query := u.Query()
	query.Del("host")
	query.Del("port")
	query.Set("sslmode", "disable")
	u.Host = addr.String()
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // Postgres URLs take + literally.
	return u.String()
}

// URL is the URL that was given to [New], with the proxy in place of the server.
func (p *Proxy) URL() string { return p.url }

// SetHook calls hook for every later message, on open connections too. A nil
// hook passes them all.
func (p *Proxy) SetHook(hook Hook) { p.hook.Store(&hook) }

// SetLatency adds roundTrip to each exchange, half in each direction. Data in
// flight overlaps as on a real network, so a COPY keeps its throughput.
func (p *Proxy) SetLatency(roundTrip time.Duration) { p.delay.Store(int64(roundTrip / 2)) }

// CutAll breaks every open connection, stalled ones too. New ones are accepted.
func (p *Proxy) CutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Close cuts every connection and waits until the proxy's goroutines have ended,
// and so for any hook that is still running.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	_ = p.listener.Close()
	p.CutAll()
	p.running.Wait()
}

func (p *Proxy) accept() {
	for id := 1; ; id++ {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		l := &link{proxy: p, id: id, client: client}
		l.ctx, l.cancel = context.WithCancel(context.Background())

		p.mu.Lock()
		p.links[l] = struct{}{}
		if p.closed {
			l.cut()
		}
		p.mu.Unlock()

		p.running.Go(func() {
			l.run()
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.links, l)
		})
	}
}

func (p *Proxy) verdict(m Message) Verdict {
	if hook := p.hook.Load(); hook != nil && *hook != nil {
		return (*hook)(m)
	}
	return Pass
}
