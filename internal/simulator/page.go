package simulator

import (
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var (
	bodies      = sync.Pool{New: func() any { return new(writer) }}
	compressors = sync.Pool{New: func() any { return must(gzip.NewWriterLevel(nil, gzip.BestSpeed)) }}
)

// newBody returns an empty writer, which goes back to bodies after use.
func newBody() *writer {
	w := bodies.Get().(*writer)
	*w = writer{buf: w.buf[:0]}
	return w
}

func (x *exchange) page(v *view, w *writer) *problem {
	q, p := v.parseQuery(x.r)
	if p != nil {
		return p
	}
	c, rows, p := x.run(v, q)
	if p != nil {
		return p
	}

	first, last := q.cursor, q.cursor
	if len(rows) > 0 {
		first, last = strconv.FormatInt(rows[0].token, 10), strconv.FormatInt(rows[len(rows)-1].token, 10)
	}
	params := x.r.URL.Query()
	params.Set("limit", strconv.Itoa(q.limit))
	link := func(name, cursor string, descending bool) {
		params.Set("cursor", cursor)
		params.Set("order", "asc")
		if descending {
			params.Set("order", "desc")
		}
		w.link(name, v.base, x.path, "?", strings.ReplaceAll(params.Encode(), "&", ampersand))
	}

	w.begin("{")
	w.open("_links", "{")
	link("self", q.cursor, q.descending)
	link("next", last, q.descending)
	link("prev", first, !q.descending)
	w.close("}")
	w.open("_embedded", "{")
	w.open("records", "[")
	for _, r := range rows {
		w.next("")
		c.write(w, r.block, r.index)
	}
	w.close("]")
	w.close("}")
	w.close("}")
	return nil
}

// sendJSON ignores write errors, which only say that the client has left.
func (x *exchange) sendJSON(body []byte, compress bool) {
	h := x.w.Header()
	h.Set("Content-Type", halJSON)
	h.Set("Content-Disposition", "inline")
	if !compress || !strings.Contains(x.r.Header.Get("Accept-Encoding"), "gzip") {
		_, _ = x.w.Write(body)
		return
	}
	h.Set("Content-Encoding", "gzip")
	h.Set("Vary", "Accept-Encoding")
	compressor := compressors.Get().(*gzip.Writer)
	compressor.Reset(x.w)
	_, _ = compressor.Write(body)
	_ = compressor.Close()
	compressors.Put(compressor)
}
