// Package tidemarktest tests a projection in a few lines. It closes ledgers on
// a simulated chain and runs the real listener over them, on a Postgres of yours.
//
//	kit := tidemarktest.New(t, pool, listener.Stream{Projections: []projection.Projection{credits}})
//	kit.Apply(tidemarktest.Tx{
//		Memo: tidemarktest.TextMemo("customer 7"),
//		Ops:  []tidemarktest.Op{tidemarktest.Payment(wallet, tidemarktest.Native, "12.5")},
//	})
//	// Now query your own tables.
package tidemarktest

import (
	"context"
	"crypto/rand"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

// Kit is one stream on its own chain.
type Kit struct {
	// Listener replays, rebuilds and watches accounts as in production.
	Listener *listener.Listener
	// Schema holds Tidemark's tables until the test ends.
	Schema string

	tb    testing.TB
	chain *simulator.Chain
}

// New prepares a stream, whose name, endpoints and start it fills in. Create
// the projections' own tables first.
func New(tb testing.TB, pool *pgxpool.Pool, stream listener.Stream) *Kit {
	tb.Helper()
	k := &Kit{tb: tb, chain: simulator.NewChain(simulator.ChainOptions{}), Schema: "tidemark_test_" + strings.ToLower(rand.Text()[:10])}
	horizon := httptest.NewServer(simulator.NewServer(k.chain, simulator.Options{}))
	tb.Cleanup(horizon.Close)
	stream.Name, stream.Horizon, stream.Network, stream.Start = "test", []listener.Endpoint{{URL: horizon.URL}}, "", listener.Oldest

	var err error
	if k.Listener, err = listener.New(pool, listener.Config{Schema: k.Schema, Streams: []listener.Stream{stream}}); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if _, err := pool.Exec(context.Background(), "drop schema if exists "+k.Schema+" cascade"); err != nil {
			tb.Error(err)
		}
	})
	if _, err := k.Listener.Migrate(tb.Context()); err != nil {
		tb.Fatal(err)
	}
	return k
}

// Close closes one ledger and returns what became of each successful operation.
// A failure that the listener would retry for ever fails the test.
func (k *Kit) Close(txs ...Tx) (fates []listener.OperationStatus) {
	k.tb.Helper()
	closed := k.chain.Close(txs...)
	ctx, giveUp := context.WithCancelCause(k.tb.Context())
	go k.watch(ctx, giveUp)
	_, err := k.Listener.RunWith(ctx, listener.RunOptions{End: listener.AtLedger(closed.Sequence)})
	if giveUp(err); context.Cause(ctx) != context.Canceled { //nolint:errorlint // the cause of a plain cancel
		k.tb.Fatal(context.Cause(ctx))
	}
	for _, op := range closed.Operations {
		found, err := k.Listener.Find(k.tb.Context(), strconv.FormatInt(op.ID, 10))
		if err != nil {
			k.tb.Fatal(err)
		}
		fates = append(fates, found.Operations...)
	}
	return fates
}

// Apply is [Kit.Close], and fails the test if any operation is quarantined.
func (k *Kit) Apply(txs ...Tx) {
	k.tb.Helper()
	for _, fate := range k.Close(txs...) {
		if fate.Status == ledger.Quarantined {
			k.tb.Fatalf("operation %s (%s) was quarantined: %s", fate.OperationID, fate.Type, fate.Entry.Detail)
		}
	}
}

func (k *Kit) watch(ctx context.Context, giveUp context.CancelCauseFunc) {
	for ctx.Err() == nil {
		if r := k.Listener.Reports()["test"]; r.State == listener.Stalled || r.State == listener.Waiting {
			giveUp(&listener.UnreadyError{Stream: "test", State: r.State, Problem: r.Problem})
		}
		time.Sleep(10 * time.Millisecond)
	}
}
