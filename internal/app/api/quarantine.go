package api

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/app/entryfilter"
	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// escapedFilter returns the filter that a client wrote. Its free text is escaped,
// because a request can hold bytes that Postgres refuses, such as NUL.
func escapedFilter(text entryfilter.Text) quarantine.Filter {
	f := text.Filter()
	f.Stream = canonical.Escape([]byte(f.Stream))
	f.ContractID = canonical.Escape([]byte(f.ContractID))
	f.Type = canonical.Escape([]byte(f.Type))
	return f
}

func (s *server) listQuarantine(c *call) error {
	query := c.URL.Query()
	f := entryfilter.Text{
		Stream:     query.Get("stream"),
		Reason:     query.Get("reason"),
		States:     query.Get("state"),
		ContractID: query.Get("contractId"),
		Type:       query.Get("type"),
	}
	c.parse("olderThan", &f.OlderThan)
	c.parse("newerThan", &f.NewerThan)
	after, limit := c.number("after", 0, 0, math.MaxInt64), c.number("limit", 100, 1, 1000)
	if c.bad != nil {
		return c.bad
	}
	listing, err := s.listener.Quarantine(c.Context(), escapedFilter(f), after, int(limit))
	if err != nil {
		return err
	}
	detail := map[string]string{
		"reason": f.Reason,
		"state":  f.States,
		"after":  strconv.FormatInt(after, 10),
		"shown":  strconv.Itoa(len(listing.Entries)),
	}
	stream := ""
	if len(listing.Entries) > 0 && f.Stream != "" {
		stream = f.Stream
	}
	by := ledger.Intent{Actor: c.actor}
	if err := s.listener.Audit(c.Context(), stream, "quarantine.list", by, detail); err != nil {
		return err
	}
	return c.answer(http.StatusOK, listing)
}

func (s *server) showEntry(c *call) error {
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 64) // no entry has the id 0
	status, err := s.listener.Entry(c.Context(), id)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, status)
}

// entryID is a quarantine id as a string or a number. Anything else names no entry.
type entryID int64

func (id *entryID) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	token, err := d.ReadToken()
	if err != nil || token.Kind() != '"' && token.Kind() != '0' || token.String() == "" {
		return errors.Join(err, errors.New("no id"))
	}
	n, _ := strconv.ParseInt(token.String(), 10, 64)
	*id = entryID(n)
	return nil
}

type resolveRequest struct {
	ID      *entryID          `json:"quarantineId"`
	IDs     []entryID         `json:"quarantineIds"`
	All     *entryfilter.Text `json:"all"`
	Reason  string            `json:"reason"`
	Force   bool              `json:"force"`
	Refetch bool              `json:"refetch"`
	DryRun  bool              `json:"dryRun"`
}

func (s *server) replay(c *call) error  { return s.resolve(c, s.listener.Replay) }
func (s *server) discard(c *call) error { return s.resolve(c, s.listener.Discard) }

func (s *server) resolve(c *call, act func(context.Context, quarantine.Request) (quarantine.Summary, error)) error {
	const listed = 1000
	// This body reserves no memory, so an operator gets through even while pushes are refused.
	body, err := c.body(1<<20, func(int64) bool { return true })
	if err != nil {
		return err
	}
	var request resolveRequest
	if _, err := new(canonical.Parser).Parse(body); err != nil {
		return refuse(http.StatusBadRequest, "%s", err)
	}
	// A misspelt dryRun must not turn into the real thing.
	if json.Unmarshal(body, &request, json.RejectUnknownMembers(true)) != nil || !request.hasOneSelector() {
		return refuse(http.StatusBadRequest,
			"the body takes one of quarantineId, quarantineIds and all, with a reason, "+
				"and optionally force, refetch and dryRun")
	}

	var answer struct {
		quarantine.Summary `json:",embed"`
		Results            []quarantine.EntryResult `json:"results"`
	}
	r := request.resolve(c.actor)
	r.OnResult = func(result quarantine.EntryResult) {
		if len(answer.Results) < listed {
			answer.Results = append(answer.Results, result)
		}
	}
	c.clearDeadline()
	if answer.Summary, err = act(c.Context(), r); err != nil {
		return err
	}
	if request.ID == nil {
		return c.answer(http.StatusOK, answer)
	}
	if len(answer.Results) == 0 {
		return quarantine.ErrNoEntry // it was cleared meanwhile
	}
	return c.answer(httpStatus(answer.Results[0], r.DryRun), answer.Results[0])
}

// hasOneSelector reports whether exactly one of quarantineId, quarantineIds and all is given.
func (r *resolveRequest) hasOneSelector() bool {
	if r.ID != nil {
		return r.IDs == nil && r.All == nil
	}
	return (r.IDs == nil) != (r.All == nil)
}

func (r *resolveRequest) resolve(actor string) quarantine.Request {
	resolve := quarantine.Request{
		By:      ledger.Intent{Actor: actor, Reason: r.Reason},
		Force:   r.Force,
		Refetch: r.Refetch,
		DryRun:  r.DryRun,
	}
	if r.ID != nil {
		resolve.IDs = []int64{int64(*r.ID)}
	}
	for _, id := range r.IDs {
		resolve.IDs = append(resolve.IDs, int64(id))
	}
	if r.All != nil {
		all := escapedFilter(*r.All)
		resolve.All = &all
	}
	return resolve
}

func httpStatus(result quarantine.EntryResult, dryRun bool) int {
	switch {
	case result.Status == quarantine.ResultAlreadyResolved || result.Status == quarantine.ResultExhausted ||
		result.Status == quarantine.ResultHeld:
		return http.StatusConflict
	case dryRun:
		return http.StatusOK
	}
	return http.StatusAccepted
}
