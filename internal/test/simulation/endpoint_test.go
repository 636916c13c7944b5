package simulation

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stellar/go-stellar-sdk/network"

	"github.com/tidemark/tidemark/internal/simulator"
)

// An endpointPlan is one Horizon address, with the hosts behind it.
type endpointPlan struct {
	// Lasting flaws.
	Oldest        uint32
	Holes         []uint32
	Stray         bool // only the first host behind the balancer is pruned or has the holes
	Foreign       bool // it serves another network
	Dialect       simulator.Dialect
	Gzip          bool
	StreamTimeout time.Duration

	// Faults, which stop at the end.
	Lags      []uint32 // one for each host behind the balancer
	StatusLag uint32
	Faults    float64 // the share of requests that are spoilt
	RateLimit simulator.RateLimit
}

const stubbedType = "create_account"

// drawEndpoints returns endpoints that have all of history between them, though perhaps none has alone.
func drawEndpoints(d dice, s setting) []endpointPlan {
	third := s.Ledgers / 3
	hole := s.FirstLedger + 2*third + d.Uint32N(third-3)
	pruned := endpointPlan{Oldest: s.FirstLedger + 1 + d.Uint32N(2*third-2)}
	holed := endpointPlan{Holes: []uint32{hole, hole + d.Uint32N(3)}}
	whole, foreign := endpointPlan{}, endpointPlan{Foreign: true}
	stray := pick(d, pruned, holed)
	stray.Stray = true

	plans := pick(d, [][]endpointPlan{
		{whole}, {whole}, {whole}, {whole, whole}, {pruned, whole}, {holed, whole}, {foreign, whole},
		{pruned, holed}, {pruned, holed, foreign}, {stray, whole}, {stray, whole},
	}...)
	d.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] })
	for i := range plans {
		p := &plans[i]
		p.Dialect = pick(d, simulator.CurrentDialect, simulator.CurrentDialect, simulator.OldDialect)
		p.Gzip, p.StreamTimeout = d.chance(0.1), pick(d, 0, 400*time.Millisecond)
		p.Lags = []uint32{0, d.Uint32N(3), d.Uint32N(12)}[:d.between(1, 3)]
		if p.Stray {
			p.Lags = append(p.Lags, 0)
		}
		p.StatusLag, p.Faults = d.Uint32N(2), pick(d, 0, 0.05, 0.15, 0.3)
		if d.chance(0.25) {
			p.RateLimit = simulator.RateLimit{
				Burst:     d.between(5, 40),
				PerSecond: float64(d.between(30, 100)),
				NoHeaders: d.chance(0.5),
			}
		}
	}
	return plans
}

// An endpoint is a running endpointPlan.
type endpoint struct {
	endpointPlan
	url   string
	hosts []*simulator.Server
}

func (w *world) serve(number int, p endpointPlan) *endpoint {
	chain := w.Chain
	if p.Foreign {
		chain = simulator.NewChain(
			simulator.ChainOptions{Passphrase: network.PublicNetworkPassphrase, FirstLedger: w.FirstLedger},
		)
		chain.Grow(20)
	}
	e, spoil := &endpoint{endpointPlan: p}, faults(w.seed<<8+uint64(number), p.Faults)
	var handlers []http.Handler
	for i, lag := range p.Lags {
		options := simulator.Options{
			Oldest: p.Oldest, Holes: p.Holes, Dialect: p.Dialect, Gzip: p.Gzip, StreamTimeout: p.StreamTimeout,
			Lag: lag, StatusLag: p.StatusLag, RateLimit: p.RateLimit, Fault: spoil,
		}
		if p.Stray && i > 0 {
			options.Oldest, options.Holes = 0, nil
		}
		if w.Stubs && number == 0 {
			options.Stubbed.Types = []string{stubbedType}
		}
		host := simulator.NewServer(chain, options)
		e.hosts, handlers = append(e.hosts, host), append(handlers, host)
	}
	e.url = w.Serve(w.route(simulator.Balance(handlers...)))
	return e
}

// faults spoils a share of requests. If it spoils any, every third event stream also stays silent
// until the client gives up.
func faults(seed uint64, share float64) func(*http.Request) simulator.Fault {
	random := simulator.RandomFaults(seed, share)
	var streams atomic.Uint64
	return func(r *http.Request) simulator.Fault {
		if share > 0 && r.Header.Get("Accept") == "text/event-stream" && (seed+streams.Add(1))%3 == 0 {
			return simulator.Silence(0)
		}
		return random(r)
	}
}

func (e *endpoint) set(change func(*simulator.Options)) {
	for _, host := range e.hosts {
		host.Set(change)
	}
}

// heal leaves only the lasting flaws.
func (e *endpoint) heal() {
	e.set(func(o *simulator.Options) {
		*o = simulator.Options{
			Oldest:        o.Oldest,
			Holes:         o.Holes,
			Dialect:       o.Dialect,
			Gzip:          o.Gzip,
			StreamTimeout: o.StreamTimeout,
			Edit:          o.Edit,
		}
	})
}

// ownEndpoints returns those on the stream's network.
func (w *world) ownEndpoints() []*endpoint {
	return slices.DeleteFunc(slices.Clone(w.horizon), func(e *endpoint) bool { return e.Foreign })
}

// dropForeignEndpoints corrects the configuration for the processes that start from now on. Each
// would spend its first second on such an endpoint, and an episode starts many.
func (w *world) dropForeignEndpoints() { w.horizon = w.ownEndpoints() }

// setEverywhere changes every host on the stream's network.
func (w *world) setEverywhere(change func(*simulator.Options)) {
	for _, e := range w.ownEndpoints() {
		e.set(change)
	}
}
