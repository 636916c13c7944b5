package simulator_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
)

var (
	alice, bob = simulator.Account("alice"), simulator.Account("bob")
	usd        = simulator.Asset("USD", simulator.Account("issuer"))
	pay        = simulator.Payment(bob, simulator.Native, "1")
	asStream   = []string{"Accept", "text/event-stream"}
)

func tx(ops ...simulator.Op) simulator.Tx { return simulator.Tx{Source: alice, Ops: ops} }

// token is the id of an operation, of a transaction if op is 0, or of a ledger if both are.
func token(ledger, tx, op int64) int64 { return ledger<<32 | tx<<12 | op }

// payments returns a chain whose ledgers 2 to last hold one payment each.
func payments(last int) *simulator.Chain {
	chain := simulator.NewChain(simulator.ChainOptions{})
	for range last - 1 {
		chain.Close(tx(pay))
	}
	return chain
}

type host struct {
	*simulator.Server
	t   *testing.T
	url string
}

func serve(t *testing.T, chain *simulator.Chain, options simulator.Options) host {
	server := simulator.NewServer(chain, options)
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	return host{server, t, listener.URL}
}

// answer is a response whose body is closed when the test ends.
type answer struct{ *http.Response }

// open sends a request with pairs of header names and values, and returns once the headers have come.
func (h host) open(path string, headers ...string) answer {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.t.Context(), http.MethodGet, h.url+path, nil)
	check(h.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	check(h.t, err)
	h.t.Cleanup(func() { response.Body.Close() })
	return answer{response}
}

func (h host) get(path string, headers ...string) string {
	h.t.Helper()
	return read(h.t, h.open(path, headers...))
}

// record returns the members of a document as raw JSON.
func (h host) record(path string) map[string]string {
	h.t.Helper()
	var raw map[string]json.RawMessage
	check(h.t, json.Unmarshal([]byte(h.get(path)), &raw))
	members := map[string]string{}
	for name, value := range raw {
		members[name] = string(value)
	}
	return members
}

func (h host) operation(id int64) map[string]string {
	h.t.Helper()
	return h.record(fmt.Sprint("/operations/", id))
}

// ledgersOn returns the ledger of each record on a page.
func (h host) ledgersOn(path string, headers ...string) []int64 {
	h.t.Helper()
	var page struct {
		Embedded *struct {
			Records []struct {
				Token int64 `json:"paging_token,string"`
			}
		} `json:"_embedded"`
	}
	body := h.get(path, headers...)
	check(h.t, json.Unmarshal([]byte(body), &page))
	if page.Embedded == nil {
		h.t.Fatalf("%s is no page: %s", path, body)
	}
	var ledgers []int64
	for _, record := range page.Embedded.Records {
		ledgers = append(ledgers, record.Token>>32)
	}
	return ledgers
}

// frames sums up a stream as the names of its events and the ledgers of its records.
func frames(t *testing.T, response answer) string {
	t.Helper()
	var summary []string
	for line := range strings.Lines(read(t, response)) {
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "event":
			summary = append(summary, value)
		case "id":
			id, err := strconv.ParseInt(value, 10, 64)
			check(t, err)
			summary = append(summary, fmt.Sprint(id>>32))
		}
	}
	return strings.Join(summary, " ")
}

func read(t *testing.T, response answer) string {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
