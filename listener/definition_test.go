package listener_test

import (
	"context"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

func TestAWriterWithAnotherDefinitionIsRefused(t *testing.T) {
	b := newFixture(t, 10)
	seen := copying(b, projection.AnyOrder, "")
	daemon := projecting(seen)
	b.Start(b.Listener(daemon), listener.RunOptions{})
	b.AwaitTip(testbed.Stream)

	changed := seen
	changed.Version += " -- edited"
	for want, other := range map[string][]func(*listener.Config){
		`has the projection "seen"`: nil,
		`"seen" differs`:            {projecting(changed)},
		"filter differs": {
			daemon, onStream(func(s *listener.Stream) { s.Filter.Types = []string{"payment"} }),
		},
	} {
		_, err := b.Listener(
			other...).Backfill(
			t.Context(),
			listener.Backfill{Start: listener.Oldest, End: listener.Now, By: byTester},
		)
		wantError[*listener.HaltError](t, err, want)
	}
	_, err := b.RunTo(b.Listener(), replayAll)
	wantError[*listener.HaltError](t, err, "another definition")
	if tally, err := b.RunTo(b.Listener(daemon), replayAll); tally.Duplicate != int64(b.Chain.Count()) {
		t.Errorf("beside the daemon, with its definition: %+v, %v", tally, err)
	}
}

func TestProjectionsJoinAndRetire(t *testing.T) {
	b := newFixture(t, 0)
	next := func(amount string, projections ...projection.Projection) error {
		b.Chain.Close(pay(alice, bob, amount))
		_, err := b.RunTo(
			b.Listener(
				onStream(
					func(s *listener.Stream) { s.Projections = append([]projection.Projection{}, projections...) },
				),
			),
			listener.RunOptions{},
		)
		return err
	}
	transfers, seen := projection.Transfers(), copying(b, projection.AnyOrder, "")
	b.Must(next("1"))
	b.Must(next("2", transfers))
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "1", "2")

	wantError[*listener.UsageError](t, next("3", transfers, seen), "start: oldest")
	seen.Start = projection.FromNow
	b.Must(next("4", transfers, seen))
	_, err := b.Listener(
		onStream(func(s *listener.Stream) { s.Projections = []projection.Projection{transfers, seen} }),
	).
		Rebuild(
			t.Context(),
			"",
			"seen",
			byTester,
			nil,
		)
	b.Must(err)
	b.WantRows(seenAmounts, "3 4")

	wantError[*listener.HaltError](t, next("5", transfers), "retired: true")
	b.Must(next("6", transfers, projection.Projection{Name: "seen", Retired: true}))
	b.Must(next("7", transfers))
	b.WantRows(seenAmounts, "3 4")

	seen.Start = "" // an old replica's
	wantError[*listener.HaltError](t, next("8", transfers, seen), "is retired")
	seen.Start = projection.FromOldest
	b.Must(next("9", transfers, seen))
	b.WantRows(seenAmounts, "1 2 3 4 5 6 7 8 9")
	b.WantRows(`select count(*) from tidemark.audit_log where action = 'stream.define'`, "5")
}

func TestARebuildIsAtomicAndTellsNobody(t *testing.T) {
	b := newFixture(t, 100)
	b.CatchUp(b.Listener())
	b.Exec(`update tidemark.transfers set amount = 1`)
	rows := b.Count("tidemark.transfers")

	var told subscriber
	l := b.Listener(told.subscribe)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := l.Rebuild(ctx, "", "transfers", byTester, func(listener.Rebuilt) {
		if n := b.Count("tidemark.transfers where amount = 1"); n != rows {
			t.Errorf("in mid-rebuild, a reader sees %d of the %d old rows", n, rows)
		}
		interrupt()
	})
	if err == nil || b.Count("tidemark.transfers where amount = 1") != rows {
		t.Errorf("the interrupted rebuild gave %v, or changed rows", err)
	}

	done, err := l.Rebuild(t.Context(), "", "transfers", byTester, nil)
	if err != nil || done.Events != int64(b.Chain.Count()) || told.tokens != nil {
		t.Errorf("got %+v, %v and %d calls of OnEvent", done, err, len(told.tokens))
	}
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	b.WantRows(
		`select actor, detail->>'projection' from tidemark.audit_log where action = 'rebuild'`,
		"tester|transfers",
	)
}

func TestARebuildUsesTodaysDeclarations(t *testing.T) {
	b := newFixture(t, 0)
	contract := simulator.Contract("c")
	b.Chain.Close(
		simulator.Tx{
			Ops: []simulator.Op{simulator.Invoke(contract, "f", simulator.U64(7)), simulator.Invoke(contract, "f")},
		},
	)
	b.CatchUp(b.Listener())
	l := b.Listener(onStream(func(s *listener.Stream) {
		s.Contracts = []quarantine.Contract{
			{
				ID: contract,
				Calls: []quarantine.Declaration{
					{Function: "f", Version: 3, Args: []quarantine.Parameter{{Name: "n", Type: "u64"}}},
				},
			},
		}
	}))
	if done, err := l.Rebuild(t.Context(), "", "contract_calls", byTester, nil); done.Undeclared != 1 {
		t.Errorf("got %+v, %v", done, err)
	}
	b.WantRows(`select schema_version, args from tidemark.contract_calls order by operation_id`, `3|{"n": "7"}`, `|[]`)
}

func TestABackfillRebuildsWhatDependsOnOrder(t *testing.T) {
	b := newFixture(t, 0)
	for _, amount := range []string{"1", "2", "3"} {
		b.Chain.Close(pay(alice, bob, amount))
	}
	seen := copying(b, projection.Strict, "")
	_, err := b.RunTo(b.Listener(projecting(seen)), listener.RunOptions{Start: listener.AtLedger(3)})
	b.Must(err)

	backfill := listener.Backfill{Start: listener.Oldest, End: listener.Now, By: byTester}
	reset := seen.Reset
	seen.Reset = nil
	_, err = b.Listener(projecting(seen)).Backfill(t.Context(), backfill)
	wantError[*listener.HaltError](t, err, "no reset")

	ctx, interrupt := context.WithCancel(t.Context())
	seen.Reset = func(ctx context.Context, _ pgx.Tx, _ projection.Batch) error { interrupt(); return ctx.Err() }
	l := b.Listener(projecting(seen))
	if _, err := l.Backfill(ctx, backfill); err == nil || len(streamStatus(b, l).RebuildsDue) != 1 {
		t.Errorf("interrupted before its rebuild: %v, %+v", err, streamStatus(b, l))
	}
	b.WantRows(seenAmounts, "2 3")

	seen.Reset = reset
	if _, err := b.Listener(
		projecting(seen),
	).Backfill(
		t.Context(),
		backfill,
	); err != nil ||
		len(streamStatus(b, l).RebuildsDue) != 0 {
		t.Errorf("run again: %v, %+v", err, streamStatus(b, l))
	}
	b.WantRows(seenAmounts, "1 2 3")
}

// The backfilled events would be held, and could never be replayed.
func TestAPruneDuringABackfillUnderAnOrderedProjectionStopsIt(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(simulator.Tx{Ops: []simulator.Op{simulator.Unknown(27)}}, pay(alice, bob, "1"))
	b.Chain.Close(pay(alice, bob, "2"))
	seen := projecting(copying(b, projection.Strict, ""))
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 3 })
	l := b.Listener(seen)
	_, err := b.RunTo(l, listener.RunOptions{Start: listener.AtLedger(2), AcceptGap: true, Reason: "pruned"})
	b.Must(err)
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 0 })

	pruning := b.Listener(seen, rewriting(b, func(url.Values) {
		if _, err := l.Prune(t.Context(), "", 0, byTester, false); err != nil {
			t.Error(err)
		}
	}))
	_, err = pruning.Backfill(
		t.Context(),
		listener.Backfill{Start: listener.AtLedger(2), End: listener.AtLedger(2), By: byTester},
	)
	wantError[*listener.HaltError](t, err, "pruned")
	b.WantRows(`select from tidemark.event_quarantine`)
}
