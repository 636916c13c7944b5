package listener_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	alice, bob, carol = simulator.Account("alice"), simulator.Account("bob"), simulator.Account("carol")
	byTester          = ledger.Intent{Actor: "tester", Reason: "a test"}
)

// newFixture starts a parallel test on a chain of so many random ledgers.
func newFixture(t *testing.T, ledgers int) *testbed.Fixture {
	t.Parallel()
	b := testbed.New(t)
	b.Chain.Grow(ledgers)
	return b
}

func pay(from, to, amount string) simulator.Tx {
	return simulator.Tx{Source: from, Ops: []simulator.Op{simulator.Payment(to, simulator.Native, amount)}}
}

// onStream changes the fixture's one stream.
func onStream(change func(*listener.Stream)) func(*listener.Config) {
	return func(c *listener.Config) { change(&c.Streams[0]) }
}

func reading(urls ...string) func(*listener.Config) {
	return onStream(func(s *listener.Stream) {
		s.Horizon = nil
		for _, url := range urls {
			s.Horizon = append(s.Horizon, listener.Endpoint{URL: url})
		}
	})
}

// keeping gives the fixture's stream a filter by type.
func keeping(types ...string) func(*listener.Config) {
	return onStream(func(s *listener.Stream) { s.Filter.Types = types })
}

// projecting adds projections to the default ones.
func projecting(more ...projection.Projection) func(*listener.Config) {
	return onStream(func(s *listener.Stream) {
		s.Projections = append([]projection.Projection{projection.Transfers(), projection.ContractCalls()}, more...)
	})
}

// subscriber notes the operations that OnEvent is called with.
type subscriber struct {
	mu     sync.Mutex
	tokens []int64
}

func (s *subscriber) subscribe(c *listener.Config) {
	c.OnEvent = func(_ string, e *projection.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tokens = append(s.tokens, e.PagingToken)
	}
}

func tokensOf(operations []simulator.Operation) (tokens []int64) {
	for _, op := range operations {
		tokens = append(tokens, op.ID)
	}
	return tokens
}

// between returns the chain's operations from one ledger to another.
func between(b *testbed.Fixture, first, last uint32) (operations []simulator.Operation) {
	for sequence := first; sequence <= last; sequence++ {
		operations = append(operations, b.Chain.Ledger(sequence).Operations...)
	}
	return operations
}

// wantError fails the test unless err is of type E and says all the phrases.
func wantError[E error](t *testing.T, err error, phrases ...string) {
	t.Helper()
	if _, ok := errors.AsType[E](err); !ok {
		t.Fatalf("got %v, want a %T", err, *new(E))
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q does not say %q", err, phrase)
		}
	}
}

// awaitState waits until the fixture's stream is in a state, with a problem that says the phrase.
func awaitState(b *testbed.Fixture, l *listener.Listener, state listener.State, phrase string) {
	b.Helper()
	b.Await("the state "+string(state)+" "+phrase, func() bool {
		r := l.Reports()[testbed.Stream]
		return r.State == state && strings.Contains(r.Problem, phrase)
	})
	if err := l.Ready(b.Context()); !state.Ready() && err == nil {
		b.Errorf("the listener is ready while its stream is %s", state)
	}
}

func streamStatus(b *testbed.Fixture, l *listener.Listener) listener.StreamStatus {
	b.Helper()
	streams, err := l.Status(b.Context())
	b.Must(err)
	return streams[0]
}
