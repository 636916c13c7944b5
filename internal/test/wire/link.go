package wire

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A link is one client's connection and the connection to the server made for it.
type link struct {
	proxy  *Proxy
	id     int
	client net.Conn
	ctx    context.Context // ends when the link is cut
	cancel context.CancelFunc

	// The server answers each request with one ReadyForQuery, so counting both
	// finds the end of a given answer even when requests are pipelined.
	requests    int64        // owned by the relay to the server
	answers     int64        // owned by the relay to the client
	lostRequest atomic.Int64 // the number of the request whose answer is to be lost, or 0

	stalled atomic.Bool // nothing more goes to the client
}

// cut breaks the link at once, with whatever is in flight.
func (l *link) cut() {
	l.cancel()
	_ = l.client.Close()
}

func (l *link) run() {
	defer l.cut()
	server, err := new(net.Dialer).DialContext(l.ctx, l.proxy.network, l.proxy.address)
	if err != nil {
		return
	}
	var relays sync.WaitGroup
	relays.Go(func() { l.carry(l.relayToServer, l.client, server) })
	relays.Go(func() { l.carry(l.relayToClient, server, l.client) })
	<-l.ctx.Done()
	_ = server.Close()
	relays.Wait()
}

// carry runs the relay of one direction. When the relay returns, the data in flight
// is still delivered, and then the link is cut if the relay asked for that.
func (l *link) carry(relay func(*framer, *line) (cut bool), from, to net.Conn) {
	out := newLine()
	var delivering sync.WaitGroup
	delivering.Go(func() { out.deliver(l.ctx, to) })
	cut := relay(newFramer(from), out)
	l.send(out)
	close(out.chunks)
	delivering.Wait()
	if cut {
		l.cut()
	}
}

func (l *link) send(out *line) { out.send(time.Duration(l.proxy.delay.Load())) }

// forward queues the message just read. It sends the queue once no further message is
// waiting or the queue is large, so that messages that arrived together leave together.
func (l *link) forward(in *framer, out *line) {
	out.add(in.raw)
	if !in.hasNext() || len(*out.pending) >= chunkSize {
		l.send(out)
	}
}

func (l *link) relayToServer(in *framer, out *line) (cut bool) {
	prepared := statements{}
	for started := false; ; {
		m, err := in.next(started)
		if err != nil {
			return !l.stalled.Load()
		}
		if asksForEncryption(m) {
			_, _ = l.client.Write([]byte{'N'})
			continue
		}
		started = true
		m.Conn, m.Direction, m.sql = l.id, ToServer, prepared.follow(m)

		lost := l.lostRequest.Load()
		switch {
		case lost == 0:
			switch l.proxy.verdict(m) {
			case Cut:
				return true
			case Stall:
				return false
			case LoseAnswer:
				l.lostRequest.Store(l.requestOf(m))
			}
		case l.requestOf(m) > lost:
			return false // The relay to the client cuts, once the answer is complete.
		}
		if m.Type == Startup || m.Type == Query || m.Type == Sync {
			l.requests++
		}
		l.forward(in, out)
	}
}

// requestOf numbers the request that m is part of. COPY data and passwords
// belong to the request that came before them.
func (l *link) requestOf(m Message) int64 {
	if m.Type == CopyData || m.Type == CopyDone || m.Type == copyFail || m.Type == password {
		return l.requests
	}
	return l.requests + 1
}

func (l *link) relayToClient(in *framer, out *line) (cut bool) {
	for {
		m, err := in.next(true)
		if err != nil {
			return true
		}
		m.Conn, m.Direction = l.id, ToClient

		// The server's prompts get through, or the request whose answer is to be lost could never finish.
		prompt := m.Type == copyInResponse || m.Type == authentication
		if l.answers+1 == l.lostRequest.Load() && !prompt {
			if m.Type == ReadyForQuery {
				return true
			}
			l.send(out)
			continue
		}
		if m.Type == ReadyForQuery {
			l.answers++
		}
		if l.stalled.Load() {
			continue // Keep reading, to notice when the server closes the connection.
		}
		switch l.proxy.verdict(m) {
		case Pass:
			l.forward(in, out)
		case Cut:
			return true
		case LoseAnswer:
			out.add(in.raw)
			return true
		case Stall:
			l.stalled.Store(true)
			l.send(out)
		}
	}
}
