package listener_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func wantFound(
	b *testbed.Fixture, l *listener.Listener, query string, complete bool, want ...ledger.Outcome,
) listener.Found {
	b.Helper()
	found, err := l.Find(b.Context(), query)
	b.Must(err)
	var got []ledger.Outcome
	for _, op := range found.Operations {
		got = append(got, op.Status)
	}
	if !slices.Equal(got, want) || found.Complete != complete || complete != (len(found.Notes) == 0) {
		b.Fatalf("%s: got %v, complete %t, notes %q; want %v, complete %t",
			query, got, found.Complete, found.Notes, want, complete)
	}
	return found
}

var unknownHash = strings.Repeat("ab", 32)

func TestFindFindsWhatHorizonAndTheLedgerHavePruned(t *testing.T) {
	b := newFixture(t, 0)
	offer := simulator.SellOffer(1, simulator.Native, "USD:"+bob, "1") // it has no transfer
	payment := simulator.Payment(carol, simulator.Native, "2")
	operations := b.Chain.Close(
		simulator.Tx{Memo: simulator.TextMemo("rent"), Ops: []simulator.Op{payment, offer}},
		simulator.Tx{Ops: []simulator.Op{offer}},
	).Operations
	paid, offered := operations[0], operations[2]
	offers := simulator.Tx{Ops: slices.Repeat([]simulator.Op{offer}, 100)}
	b.Chain.Close(slices.Repeat([]simulator.Tx{offers}, 51)...) // over one step of a scan
	l := b.Listener()
	b.CatchUp(l)
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 3 })
	wantFound(b, l, paid.TransactionHash, true, ledger.Applied, ledger.Applied)
	wantFound(b, l, offered.TransactionHash, true, ledger.Applied)
	wantFound(b, l, unknownHash, true)

	_, err := l.Prune(t.Context(), "", time.Nanosecond, byTester, false)
	b.Must(err)
	op := wantFound(b, l, paid.TransactionHash, true, ledger.Applied).Operations[0]
	if op.Memo != "rent" || len(op.Transfers) != 1 || op.Transfers[0].Amount != "2.0000000" {
		t.Errorf("got %+v", op)
	}
	wantFound(b, l, fmt.Sprint(paid.ID), true, ledger.Applied)
	wantFound(b, l, carol, false, ledger.Applied)
	wantFound(b, l, offered.TransactionHash, false)
}

func TestFindAsksEveryEndpoint(t *testing.T) {
	b := newFixture(t, 0)
	early := b.Chain.Close(pay(alice, bob, "1")).Operations[0]
	closeEmpty(b.Chain, 3)
	pruned := b.Serve(simulator.NewServer(b.Chain, simulator.Options{Oldest: 3}))
	l := b.Listener(reading(pruned, b.HorizonURL))
	_, err := b.RunTo(l, listener.RunOptions{Start: listener.AtLedger(4)})
	b.Must(err)
	wantFound(b, l, early.TransactionHash, true, ledger.PassedOver)

	b.Horizon.Set(func(o *simulator.Options) {
		o.Fault = func(*http.Request) simulator.Fault { return simulator.AtCapacity() }
	})
	wantFound(b, l, early.TransactionHash, false)
}

func TestFindDoesNotSayNoWhenItsTimeRunsOut(t *testing.T) {
	b := newFixture(t, 3)
	l := b.Listener()
	b.CatchUp(l)
	tx, err := b.Pool.Begin(t.Context())
	b.Must(err)
	defer tx.Rollback(t.Context())
	_, err = tx.Exec(t.Context(), `lock table tidemark.horizon_events`)
	b.Must(err)
	if notes := wantFound(b, l, unknownHash, false).Notes; !strings.Contains(notes[0], "in the time allowed") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestFindRefusesAMistypedAddressUnlessItIsAnID(t *testing.T) {
	b := newFixture(t, 0)
	l := b.Listener()
	mistyped := alice[:20] + "1" + alice[21:]
	_, err := l.Find(t.Context(), mistyped)
	wantError[*listener.UsageError](t, err, "checksum is wrong")

	for i, id := range []string{mistyped, alice, unknownHash} {
		b.Must(postgres.OnPool(b.Pool, "tidemark").Transact(t.Context(), func(tx postgres.Tx) error {
			event := ledger.Event{OperationID: id, PagingToken: int64(i + 1), Type: "own", Payload: []byte(`{}`)}
			_, err := ledger.Claim(t.Context(), ledger.InTx(tx.Pgx, tx.Schema()), "own", event)
			return err
		}))
		wantFound(b, l, id, true, ledger.Applied)
	}
}
