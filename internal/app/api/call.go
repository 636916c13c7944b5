package api

import (
	"encoding"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/quarantine"
)

// call is one request in progress.
type call struct {
	*http.Request
	out   http.ResponseWriter
	actor string
	bad   error // the first parameter that could not be read
}

// answer sends body, which has the route's own shape, as JSON.
func (c *call) answer(status int, body any) error {
	// Payloads are canonical already, so the encoder need not check them for repeated names.
	encoded, err := json.Marshal(body, jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	c.send(status, encoded)
	return nil
}

func (c *call) send(status int, encoded []byte) {
	c.out.Header().Set("Content-Type", "application/json")
	c.out.Header().Set("Content-Length", strconv.Itoa(len(encoded)+1))
	c.out.WriteHeader(status)
	_, _ = c.out.Write(append(encoded, '\n')) // a client that has left needs no answer
}

// refusal is an error whose message is meant for the client.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// fail answers with an error. Only messages written for clients are passed on;
// any other could hold SQL or an address, and goes to the log.
func (s *server) fail(c *call, err error) {
	status, message := http.StatusServiceUnavailable, err.Error()
	refused, _ := errors.AsType[*refusal](err)
	position, _ := errors.AsType[*listener.PositionError](err)
	switch {
	case refused != nil:
		status = refused.status
	case position != nil:
		status = position.Status
	case errors.Is(err, quarantine.ErrNoEntry) || errors.Is(err, store.ErrNoStream):
		status = http.StatusNotFound
	case errors.Is(err, listener.ErrOverloaded):
		status = http.StatusTooManyRequests
	case fault.IsUsage(err):
		status = http.StatusBadRequest
	case fault.IsHalt(err):
	default:
		message = "the request could not be finished, and can safely be sent again; the daemon's log has the cause"
		if c.Context().Err() == nil {
			s.log.Error().Err(err).Str("route", c.Pattern).Msg("a request failed")
		}
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		c.out.Header().Set("Retry-After", "1")
	}
	message = canonical.Escape([]byte(redact.Scrub(message)))
	_ = c.answer(status, map[string]string{"error": message}) // escaped text always encodes
}

// reject records that a query parameter is invalid. Only the first such error is kept.
func (c *call) reject(name, takes string) {
	if c.bad == nil {
		c.bad = refuse(http.StatusBadRequest, "%s: %s", name, takes)
	}
}

// text reads a query parameter, escaped as the event ledger escapes the text that it stores.
func (c *call) text(name string) string { return canonical.Escape([]byte(c.URL.Query().Get(name))) }

func (c *call) number(name string, otherwise, least, most int64) int64 {
	if c.text(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(c.text(name), 10, 64)
	if err != nil || n < least || n > most {
		c.reject(name, fmt.Sprintf("takes a whole number from %d to %d", least, most))
	}
	return n
}

func (c *call) parse(name string, into encoding.TextUnmarshaler) {
	if text := c.text(name); text != "" {
		if err := into.UnmarshalText([]byte(text)); err != nil {
			c.reject(name, err.Error())
		}
	}
}

// clearDeadline removes the write deadline, for work that may take long.
func (c *call) clearDeadline() { _ = http.NewResponseController(c.out).SetWriteDeadline(time.Time{}) }
