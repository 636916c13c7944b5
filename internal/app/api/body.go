package api

import (
	"errors"
	"io"
	"net/http"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/listener"
)

const (
	maxRequest  = 16 << 20
	maxBodies   = 64 << 20 // of all pushes together
	firstBuffer = 4 << 10
)

// body reads up to limit bytes. It reserves memory as the bytes arrive, and not by
// Content-Length, so a client that announces a large body and sends nothing cannot
// crowd out the others. reserve is given the total that the request needs so far.
func (c *call) body(limit int64, reserve func(size int64) bool) ([]byte, error) {
	tooLarge := func() error {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", limit>>20)
	}
	longest := c.ContentLength
	if longest > limit {
		return nil, tooLarge()
	} else if longest < 0 {
		longest = limit
	}

	var body []byte
	for source := http.MaxBytesReader(c.out, c.Body, limit); ; {
		if len(body) == cap(body) {
			size := min(max(4*int64(len(body)), firstBuffer), longest+1) // one spare byte, to read the EOF
			if !reserve(max(size, firstBuffer)) {
				return nil, listener.ErrOverloaded
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case err == nil:
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.As(err, new(*http.MaxBytesError)):
			return nil, tooLarge()
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, refuse(http.StatusRequestTimeout, "the body did not arrive within %s", readTimeout)
		default:
			return nil, refuse(http.StatusBadRequest, "the body was cut short")
		}
	}
}

// reservation is one request's part of the memory for bodies.
type reservation struct {
	of   *semaphore.Weighted
	size int64
}

func (s *reservation) grow(size int64) bool {
	if !s.of.TryAcquire(size - s.size) {
		return false
	}
	s.size = size
	return true
}

func (s *reservation) release() { s.of.Release(s.size) }
