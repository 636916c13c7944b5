package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

// Endpoint is one Horizon address. A key may stand in the URL's path or query,
// or in a header; it is sent with every request and shown nowhere.
type Endpoint struct {
	URL     string
	Headers map[string]string

	// MaxRate caps the requests a second to this host. Zero leaves it to the host.
	MaxRate float64
}

const (
	firstTimeout   = 15 * time.Second
	longestTimeout = 2 * time.Minute // Horizon's headers can take 110 s
)

// Client makes the hosts of one process. Those at one address share a budget.
type Client struct {
	http      *http.Client
	onAnswer  func(host, result string)
	budgets   map[string]*budget // by address
	hosts     map[string]*Host   // by all of an endpoint's settings
	transport *http.Transport
}

// NewClient returns a client that tells onAnswer how each request ended: ok,
// throttled or error.
func NewClient(onAnswer func(host, result string)) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxSlots
	transport.ReadBufferSize = 64 << 10
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: firstTimeout}
	return &Client{
		http: &http.Client{
			Transport: gzhttp.Transport(transport, gzhttp.TransportEnableZstd(false)),
			// A redirect would carry the key to an address that nobody configured.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		onAnswer: onAnswer, budgets: map[string]*budget{}, hosts: map[string]*Host{}, transport: transport,
	}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Host is an endpoint in use.
type Host struct {
	client *Client
	base   *url.URL
	header http.Header
	budget *budget
	slow   atomic.Pointer[slowness]
}

// Name returns the host and port, which is all of the URL that may be shown.
func (h *Host) Name() string { return h.base.Host }

// ParseURL reads an HTTP address. Its error does not repeat it, as it may hold a key.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("takes a URL that begins with http:// or https://")
	}
	return address, nil
}

// Host checks an endpoint and prepares it. Equal endpoints give the same host. It is not safe for concurrent use.
func (c *Client) Host(e Endpoint) (*Host, error) {
	key := fmt.Sprint(e)
	if h := c.hosts[key]; h != nil {
		return h, nil
	}
	base, err := ParseURL(e.URL)
	if err != nil {
		return nil, err
	}
	if e.MaxRate < 0 {
		return nil, errors.New("max_rate: takes a positive number of requests a second")
	}
	if c.budgets[base.Host] == nil {
		c.budgets[base.Host] = newBudget()
	}
	h := &Host{client: c, base: base, budget: c.budgets[base.Host], header: http.Header{"User-Agent": {"tidemark"}}}
	h.budget.capRate(e.MaxRate)
	for name, value := range e.Headers {
		h.header.Set(name, value)
	}
	c.hosts[key] = h
	return h, nil
}

// slowness is a timeout that a host was found to need.
type slowness struct {
	timeout time.Duration
	seen    time.Time
}

// timeout is how long the host may be silent. It stays long for a while after
// one slow answer, since quick ones to other requests prove nothing.
func (h *Host) timeout() time.Duration {
	if slow := h.slow.Load(); slow != nil && time.Since(slow.seen) < 5*time.Minute {
		return slow.timeout
	}
	return firstTimeout
}

// Throttled reports whether a rate limit has lately slowed requests to the host.
func (h *Host) Throttled() bool { return h.budget.throttled() }

// Cheap reports whether several small requests to the host beat one large one.
func (h *Host) Cheap() bool { return h.budget.cheap() }

// Window returns how many ranges to read at once. They hide the wait for pages,
// so a host that answers at once needs few, and more would only hold memory.
func (h *Host) Window(most int) int {
	return min(runtime.GOMAXPROCS(0)+1+int(h.budget.quickestPage()/time.Millisecond), most)
}

// Request is one GET. Its URL is built from the configuration, never from a link.
type Request struct {
	Path        string
	Query       url.Values
	Accept      string       // the media type
	EventStream bool         // the answer is read for as long as it lasts, and holds no slot of the budget meanwhile
	Rank        func() int64 // when requests must wait, the lowest goes first; it may be nil
	SizeLimit   int          // in bytes; zero is the limit for any answer
}

var errSilent = errors.New("no answer in time")

// Get sends a request and gives read the body of a 200.
func (h *Host) Get(ctx context.Context, r Request, read func(io.Reader) error) error {
	ticket, err := h.budget.acquire(ctx, r.Rank)
	if err != nil {
		return err
	}
	defer ticket.release()

	outer, timeout := ctx, h.timeout()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(timeout, func() { cancel(errSilent) })
	defer silence.Stop()

	response, err := h.client.http.Do(h.build(ctx, r))
	if err == nil {
		defer response.Body.Close()
		ticket.answered(response, len(r.Query.Get("limit")) > 1 && !r.EventStream)
		switch {
		case response.StatusCode != http.StatusOK:
			err = &statusError{response.StatusCode, retryAfter(response)}
			_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // keeps the connection
		case r.EventStream:
			silence.Stop()
			ticket.release()
			err = read(response.Body)
		default:
			answer := &body{ctx: ctx, source: response.Body, memory: answerMemory, silence: silence, timeout: timeout,
				limit: cmp.Or(r.SizeLimit, largestAnswer)}
			err = answer.consume(read)
		}
	}
	if outer.Err() != nil {
		return context.Cause(outer)
	}
	return h.conclude(r, err, context.Cause(ctx), timeout, time.Since(ticket.sent))
}

func (h *Host) build(ctx context.Context, r Request) *http.Request {
	address := h.base.JoinPath(r.Path)
	query := address.Query()
	maps.Copy(query, r.Query)
	address.RawQuery = query.Encode()
	if h.base.Path == "" {
		address.Path = r.Path
	}
	built := (&http.Request{Method: http.MethodGet, URL: address, Header: h.header.Clone()}).WithContext(ctx)
	built.Host = h.header.Get("Host") // net/http takes it from here, and ignores the header
	built.Header.Set("Accept", r.Accept)
	return built
}

// conclude counts a request, adapts the timeout, and makes its error fit to show.
func (h *Host) conclude(r Request, err, cause error, timeout, took time.Duration) error {
	if err == nil {
		if took > firstTimeout && !r.EventStream {
			h.slow.Store(&slowness{timeout, time.Now()})
		}
		h.client.onAnswer(h.Name(), "ok")
		return nil
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if errors.Is(cause, errSilent) {
		err = fmt.Errorf("%w (%s)", errSilent, timeout)
		h.slow.Store(&slowness{min(2*timeout, longestTimeout), time.Now()})
	}
	if StatusOf(err) == http.StatusTooManyRequests {
		h.client.onAnswer(h.Name(), "throttled")
	} else {
		h.client.onAnswer(h.Name(), "error")
	}
	return fmt.Errorf("GET %s: %w", r.Path, err)
}
