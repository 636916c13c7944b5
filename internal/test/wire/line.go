package wire

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	chunkSize = 64 << 10

	// chunksInFlight bounds a line's memory. With a delay of 2 ms, that still
	// allows many gigabytes a second.
	chunksInFlight = 256
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

type chunk struct {
	data *[]byte
	due  time.Time
}

// A line carries bytes one way, and delivers each chunk after a delay. The delays
// of consecutive chunks overlap, so they add latency without limiting throughput.
type line struct {
	pending *[]byte
	chunks  chan chunk
}

func newLine() *line { return &line{chunks: make(chan chunk, chunksInFlight)} }

// add holds data until the next send.
func (l *line) add(data []byte) {
	if l.pending == nil {
		l.pending = buffers.Get().(*[]byte)
		*l.pending = (*l.pending)[:0]
	}
	*l.pending = append(*l.pending, data...)
}

func (l *line) send(delay time.Duration) {
	if l.pending != nil {
		l.chunks <- chunk{l.pending, time.Now().Add(delay)}
		l.pending = nil
	}
}

// deliver writes chunks to w until the line is closed. After a failed write it
// goes on taking them, so that the sender is never stuck; the loss of the
// connection shows on its reading side.
func (l *line) deliver(ctx context.Context, w io.Writer) {
	for c := range l.chunks {
		sleepUntil(ctx, c.due)
		_, _ = w.Write(*c.data)
		buffers.Put(c.data)
	}
}

func sleepUntil(ctx context.Context, due time.Time) {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
