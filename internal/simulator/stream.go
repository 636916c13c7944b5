package simulator

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	defaultStreamTimeout = 55 * time.Second

	openFrame  = "retry: 1000\nevent: open\ndata: \"hello\"\n\n"
	closeFrame = "retry: 10\nevent: close\ndata: \"byebye\"\n\n"
)

// stream sends a collection as server-sent events. Like Horizon it runs one query at once and another for each new
// ledger, until it has sent the limit or its time is up. Only the first query's problem is an HTTP error.
func (x *exchange) stream() *problem {
	v := x.view()
	timeout := time.After(cmp.Or(v.StreamTimeout, defaultStreamTimeout))
	q, p := v.parseQuery(x.r)
	if p != nil {
		return p
	}
	c, rows, p := x.runPaid(v, q)
	if p != nil {
		return p
	}

	openStream(x.w)
	if x.fault.kind == errorFrameFault {
		x.sendEvents(c, rows[:min(x.fault.n, len(rows))])
		x.sendFrame(unavailable.frame())
		return nil
	}
	for {
		x.sendEvents(c, rows)
		if len(rows) > 0 {
			q.position, q.pair = rows[len(rows)-1].token, false
			q.limit -= len(rows)
		}
		if q.limit == 0 {
			break
		}
		v = x.awaitLedger(v, timeout)
		if v == nil {
			break
		}
		c, rows, p = x.runPaid(v, q)
		if p != nil {
			x.sendFrame(p.frame())
			return nil
		}
	}
	x.sendFrame(closeFrame)
	return nil
}

func (x *exchange) runPaid(v *view, q query) (collection, []row, *problem) {
	if !x.server.limiter.take(v.RateLimit).granted {
		return collection{}, nil, rateLimited
	}
	return x.run(v, q)
}

// awaitLedger returns the first view with a newer ledger or another chain, or nil if the stream ends before that.
func (x *exchange) awaitLedger(last *view, timeout <-chan time.Time) *view {
	for v := last; ; {
		select {
		case <-v.grown:
		case <-v.changed:
		case <-timeout:
			return nil
		case <-x.r.Context().Done():
			return nil
		}
		v = x.view()
		if v.newest() > last.newest() || v.chain != last.chain {
			return v
		}
	}
}

func openStream(w http.ResponseWriter) {
	h := w.Header()
	h.Set("Content-Type", eventStream)
	h.Set("Cache-Control", "no-cache")
	h.Set("Connection", "keep-alive")
	h.Set("Access-Control-Allow-Origin", "*")
	_, _ = io.WriteString(w, openFrame)
}

func (x *exchange) sendEvents(c collection, rows []row) {
	w := newBody()
	defer bodies.Put(w)
	for _, r := range rows {
		w.put("id: " + strconv.FormatInt(r.token, 10) + "\ndata: ")
		start := len(w.buf)
		w.depth = recordDepth - 1
		c.write(w, r.block, r.index)
		w.compact(start)
		w.put("\n\n")
	}
	_, _ = x.w.Write(w.buf)
	flush(x.w)
}

func (x *exchange) sendFrame(frame string) { _, _ = io.WriteString(x.w, frame) }

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }
