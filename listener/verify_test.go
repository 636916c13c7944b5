package listener_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func TestVerifyNamesEachDifferingOperation(t *testing.T) {
	b := newFixture(t, 50)
	txs := append(
		slices.Repeat([]simulator.Tx{pay(alice, bob, "1")}, 7),
		simulator.Tx{Ops: []simulator.Op{simulator.Invoke(simulator.Contract("c"), "f", simulator.U64(1))}},
	)
	ids := tokensOf(b.Chain.Close(txs...).Operations)
	b.Chain.Grow(50)
	b.Horizon.Set(func(o *simulator.Options) { o.Edit[ids[0]] = simulator.Edit{Hide: true} })
	l := b.Listener()
	b.CatchUp(l)
	verify := func(start listener.Position, want ...string) {
		t.Helper()
		var got []string
		before := b.Snapshot()
		_, err := l.Verify(
			t.Context(),
			"",
			start,
			listener.Position{},
			listener.Observer{Finding: func(f listener.Finding) {
				got = append(
					got,
					fmt.Sprint(
						slices.IndexFunc(ids, func(id int64) bool { return fmt.Sprint(id) == f.OperationID }),
						" ",
						f.Kind,
					),
				)
			}},
		)
		slices.Sort(got)
		if err != nil || !slices.Equal(got, want) || b.Snapshot() != before {
			t.Errorf("got %q, %v, want %q and no writes", got, err, want)
		}
	}
	verify(listener.Oldest)

	b.Horizon.Set(func(o *simulator.Options) { o.Edit = map[int64]simulator.Edit{ids[1]: {Hide: true}} })
	b.Horizon.Tamper(ids[2], "amount", `"2.0000000"`)
	b.Exec(
		`update tidemark.horizon_events set payload = replace(payload::text, '1.0', '9.0')::json
			where paging_token = $1`,
		ids[3],
	)
	b.Exec(`update tidemark.transfers set amount = amount + 0.00000001 where operation_id::bigint = $1`, ids[4])
	b.Exec(`delete from tidemark.transfers where operation_id::bigint = $1`, ids[5])
	b.Exec(`delete from tidemark.horizon_events where paging_token = $1`, ids[6])
	b.Exec(`update tidemark.contract_calls set args = '["2"]' where operation_id::bigint = $1`, ids[7])
	verify(
		listener.Position{},
		"-1 feed",
		"3 fingerprint",
		"4 projection",
		"5 projection",
		"6 projection",
		"7 projection",
	)
	verify(
		listener.Oldest,
		"0 missing",
		"1 extra",
		"2 differs",
		"3 fingerprint",
		"4 projection",
		"5 projection",
		"6 missing",
		"6 projection",
		"7 projection",
	)
}

func TestFindSaysWhatBecameOfOperations(t *testing.T) {
	b := newFixture(t, 0)
	both := b.Chain.Close(
		simulator.Tx{
			Source: alice,
			Ops: []simulator.Op{
				simulator.Payment(bob, simulator.Native, "1"),
				simulator.Trust(simulator.Asset("A", bob)),
			},
		},
	).Operations
	l := b.Listener(filtering(listener.Filter{Types: []string{"payment"}}))
	b.CatchUp(l)
	ahead := b.Chain.Close(pay(alice, carol, "1")).Operations[0]

	for query, want := range map[string][]ledger.Outcome{
		fmt.Sprint(both[0].ID):  {ledger.Applied},
		both[0].TransactionHash: {ledger.PassedOver, ledger.Applied},
		alice:                   {listener.NotReached, ledger.PassedOver, ledger.Applied},
		fmt.Sprint(ahead.ID):    {listener.NotReached},
		"no such thing":         nil,
	} {
		found, err := l.Find(t.Context(), query)
		var got []ledger.Outcome
		for _, op := range found.Operations {
			got = append(got, op.Status)
			if op.Stream != testbed.Stream {
				t.Errorf("%+v", op)
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v, want %v", query, got, err, want)
		}
	}
}
