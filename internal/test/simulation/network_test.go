package simulation

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
)

// machineHeader names the machine that a request to Horizon comes from.
const machineHeader = "Simulated-Machine"

// route is the network between the machines and an endpoint.
func (w *world) route(horizon http.Handler) http.Handler {
	return http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		cutOff := func(m *machine) bool { return m.name == r.Header.Get(machineHeader) && m.noHorizon.Load() }
		if slices.ContainsFunc(w.machines[:], cutOff) {
			panic(http.ErrAbortHandler)
		}
		if other := w.misroute.take(r, w.Chain); other != nil {
			w.log.note("  another chain answers %s", r.URL)
			other.ServeHTTP(answer, r)
			return
		}
		horizon.ServeHTTP(answer, r)
	})
}

func loseHorizon(d dice, _ *scenario) step {
	number, lasts := d.IntN(2), d.milliseconds(100, 2000)
	return stepf(func(w *world) {
		w.machines[number].noHorizon.Store(true)
		w.meanwhile(func() {
			w.sleep(lasts)
			w.machines[number].noHorizon.Store(false)
		})
	}, "machine %d cannot reach Horizon for %s", number, lasts)
}

// A misroute sends one request for /ledgers to a host on another chain, which
// has the same passphrase and ledger numbers, other hashes, and no operations.
type misroute struct {
	mu     sync.Mutex
	other  *simulator.Chain // nil unless a request is awaited
	ledger uint32           // that the request must ask for
}

// misrouteOnce misroutes the next request for a ledger. The other chain's ledgers close later by an offset.
func (w *world) misrouteOnce(ledger uint32, offset time.Duration) {
	w.misroute.mu.Lock()
	defer w.misroute.mu.Unlock()
	w.misroute.ledger = ledger
	w.misroute.other = simulator.NewChain(simulator.ChainOptions{
		Seed: ^w.seed, FirstLedger: w.FirstLedger, Start: w.Chain.Ledger(w.FirstLedger).ClosedAt.Add(offset),
	})
}

func (m *misroute) cancel() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.other = nil
}

// take returns the other chain's host, if this is the request to misroute.
func (m *misroute) take(r *http.Request, own *simulator.Chain) http.Handler {
	m.mu.Lock()
	defer m.mu.Unlock()
	cursor, _ := strconv.ParseInt(r.URL.Query().Get("cursor"), 10, 64) // a request without one matches no ledger
	limit, _ := strconv.ParseInt(r.URL.Query().Get("limit"), 10, 64)
	ahead := int64(m.ledger) - cursor>>32
	if m.other == nil || r.URL.Path != "/ledgers" || ahead < 1 || ahead > limit {
		return nil
	}
	other := m.other
	for m.other = nil; other.Latest() < own.Latest(); {
		other.Close()
	}
	return simulator.NewServer(other, simulator.Options{StreamTimeout: 100 * time.Millisecond})
}

func drawOffset(d dice) time.Duration { return pick(d, 0, time.Second, time.Hour) }

func misrouteLedgers(d dice, s *scenario) step {
	closing, offset, behind := closeLedgers(d, s), drawOffset(d), pick(d, 0, 0, d.IntN(101))
	return stepf(func(w *world) {
		closing.do(w)
		latest := w.Chain.Latest()
		w.misrouteOnce(latest-(latest-w.FirstLedger)*uint32(behind)/100, offset)
	}, "%s, and a chain that is %s later answers once for the ledger %d%% of history back",
		closing.text, offset, behind)
}
