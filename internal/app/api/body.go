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
	maxRequest = 16 << 20
	maxBodies  = 64 << 20 // of all pushes together
	firstRoom  = 4 << 10
)

// body reads up to limit bytes. It asks for room as they arrive, so a body that
// is only announced, or whose length is not known, keeps nobody else out.
func (c *call) body(limit int64, askRoom func(size int64) bool) ([]byte, error) {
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
			size := min(max(4*int64(len(body)), firstRoom), longest+1) // the last byte meets the end
			if !askRoom(max(size, firstRoom)) {
				return nil, listener.ErrOverloaded
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := source.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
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

// share is one request's part of the memory for bodies.
type share struct {
	of   *semaphore.Weighted
	size int64
}

func (s *share) grow(size int64) bool {
	if !s.of.TryAcquire(size - s.size) {
		return false
	}
	s.size = size
	return true
}

func (s *share) release() { s.of.Release(s.size) }
