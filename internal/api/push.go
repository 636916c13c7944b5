package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/push"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

const (
	maxRequest = 16 << 20
	maxBodies  = 64 << 20 // of all requests together
)

// body reads up to limit bytes, and holds room for them until release is called.
func (s *server) body(c *call, limit int64) (body []byte, release func(), err error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", limit>>20)
	if c.ContentLength > limit {
		return nil, nil, tooLarge
	}
	room := max(c.ContentLength, 4<<10)
	if c.ContentLength < 0 {
		room = limit
	}
	if !s.bodies.TryAcquire(room) {
		return nil, nil, listener.ErrOverloaded
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(c.ContentLength, 0)+bytes.MinRead))
	if _, err = buffer.ReadFrom(http.MaxBytesReader(c.out, c.Body, limit)); err == nil {
		return buffer.Bytes(), func() { s.bodies.Release(room) }, nil
	}
	s.bodies.Release(room)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, nil, refuse(http.StatusRequestTimeout, "the body did not arrive within %s", readTimeout)
	}
	return nil, nil, refuse(http.StatusBadRequest, "the body was cut short")
}

func (s *server) pushOne(c *call) error {
	body, release, err := s.body(c, push.MaxEvent)
	if err != nil {
		return err
	}
	defer release()
	receipts, err := s.listener.Push(c.Context(), body)
	if err != nil {
		return err
	}
	status := http.StatusAccepted
	switch receipt := receipts[0]; {
	case receipt.Status == ledger.Duplicate:
		status = http.StatusOK
	case receipt.Code == ledger.CodeConflict:
		status = http.StatusConflict
	case receipt.Status == ledger.Rejected:
		status = http.StatusBadRequest
	}
	return c.answer(status, receipts[0])
}

func (s *server) pushBatch(c *call) error {
	body, release, err := s.body(c, maxRequest)
	if err != nil {
		return err
	}
	defer release()
	events, err := splitBatch(body)
	if err != nil {
		return refuse(http.StatusBadRequest, `the body must be JSON such as {"events": […]}, with 1 to %d events that nest at most %d levels`,
			push.MaxBatch, ledger.MaxDepth)
	}
	receipts, err := s.listener.Push(c.Context(), events...)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, map[string][]listener.Receipt{"results": receipts})
}

var errNoBatch = errors.New("no batch")

// splitBatch finds each event's bytes and does not judge them, so that one bad
// event does not fail the others. It stops at the first event past the limit.
func splitBatch(body []byte) (events [][]byte, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(body), ledger.Lenient...)
	next := func(kind jsontext.Kind) bool {
		token, err := d.ReadToken()
		return err == nil && token.Kind() == kind
	}
	if !next('{') {
		return nil, errNoBatch
	}
	for d.PeekKind() == '"' {
		if name, _ := d.ReadToken(); name.Kind() != '"' || name.String() != "events" {
			if err := d.SkipValue(); err != nil {
				return nil, err
			}
			continue
		}
		if events != nil || !next('[') {
			return nil, errNoBatch
		}
		for events = [][]byte{}; d.PeekKind() != ']'; {
			event, err := d.ReadValue()
			if err != nil || len(events) == push.MaxBatch {
				return nil, errNoBatch
			}
			end := int(d.InputOffset())
			events = append(events, body[end-len(event):end])
		}
		next(']')
	}
	if !next('}') || len(events) == 0 {
		return nil, errNoBatch
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errNoBatch
	}
	return events, nil
}
