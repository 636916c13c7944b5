package listener_test

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func token(t *testing.T, id int64) listener.Position {
	p, err := listener.ParsePosition(fmt.Sprint(id))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestARestartAtNowLosesNothing(t *testing.T) {
	b := newFixture(t, 20)
	first := b.Chain.Latest() + 1
	l := b.Listener()
	stop := b.Start(l, listener.RunOptions{Start: listener.Now})
	awaitState(b, l, listener.Live, "")
	b.Must(stop()) // before any operation has come

	b.Chain.Grow(20)
	b.Start(b.Listener(), listener.RunOptions{Start: listener.Now})
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, between(b, first, b.Chain.Latest()))
}

func TestATokenRangeExcludesItsStartAndIncludesItsEnd(t *testing.T) {
	b := newFixture(t, 0)
	for range 3 {
		b.Chain.Close(pay(alice, bob, "1"), pay(alice, bob, "2"), pay(alice, bob, "3"))
	}
	truth := b.Chain.Operations()
	_, err := b.RunTo(b.Listener(), listener.RunOptions{Start: token(t, truth[0].ID), End: token(t, truth[4].ID)})
	b.Must(err)
	b.WantExactlyOnce(testbed.Stream, truth[1:5])

	b.CatchUp(b.Listener()) // from the middle of a ledger
	b.WantExactlyOnce(testbed.Stream, truth[1:])
}

func TestAReplayReachesNoFurtherBackThanTheStreamsStart(t *testing.T) {
	b := newFixture(t, 40)
	_, err := b.RunTo(b.Listener(), listener.RunOptions{Start: listener.AtLedger(20), End: listener.AtLedger(30)})
	b.Must(err)
	_, err = b.RunTo(b.Listener(), listener.RunOptions{Start: listener.AtLedger(19)})
	wantError[*listener.UsageError](t, err, "Listener.Backfill")

	tally, err := b.RunTo(b.Listener(), replayAll)
	want := ledger.Tally{Duplicate: int64(len(between(b, 20, 30))), Applied: int64(len(between(b, 31, 41)))}
	if tally != want {
		t.Errorf("got %+v, %v, want %+v", tally, err, want)
	}
}

func TestAStartAheadOfTheCursorNeedsAnAcceptedGap(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(pay(alice, bob, "1")) // ledger 2
	b.CatchUp(b.Listener())
	b.Chain.Close()
	b.Chain.Close(pay(alice, bob, "2")) // ledger 4
	_, err := b.RunTo(b.Listener(), listener.RunOptions{Start: listener.AtLedger(4)})
	b.Must(err) // nothing lay in between

	b.Chain.Close(pay(alice, bob, "3"))
	b.Chain.Close(pay(alice, bob, "4")) // ledger 6
	ahead := listener.RunOptions{Start: listener.AtLedger(6)}
	_, err = b.RunTo(b.Listener(), ahead)
	wantError[*listener.HaltError](t, err, "AcceptGap")
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "1", "2")

	ahead.AcceptGap, ahead.Reason = true, "not needed"
	_, err = b.RunTo(b.Listener(), ahead)
	b.Must(err)
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "1", "2", "4")
	b.WantRows(`select reason from tidemark.audit_log where action = 'gap.accept'`, "not needed")
}

func TestAFirstStartThatCannotBeServedIsNotStored(t *testing.T) {
	b := newFixture(t, 30)
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 10 })
	_, err := b.RunTo(b.Listener(), listener.RunOptions{Start: listener.AtLedger(5)})
	wantError[*listener.HaltError](t, err, "ledgers 5 to 9")

	l := b.Listener()
	stop := b.Start(l, listener.RunOptions{Start: listener.AtLedger(5000)})
	awaitState(b, l, listener.Waiting, "ledger 5000")
	b.Must(stop())

	b.CatchUp(b.Listener())
	b.WantExactlyOnce(testbed.Stream, between(b, 10, 31))
}

func TestARenamedStreamDoesNotStart(t *testing.T) {
	b := newFixture(t, 5)
	b.CatchUp(b.Listener())
	renamed := b.Listener(onStream(func(s *listener.Stream) { s.Name = "renamed" }))
	_, err := b.RunTo(renamed, listener.RunOptions{})
	wantError[*listener.HaltError](t, err, `"default"`, "Listener.RetireStream")

	b.Must(renamed.RetireStream(t.Context(), testbed.Stream, byTester))
	b.CatchUp(renamed)
	b.WantExactlyOnce("renamed", b.Chain.Operations())
	_, err = b.RunTo(b.Listener(), listener.RunOptions{})
	wantError[*listener.HaltError](t, err, "retired")
}

func TestARenameJustAfterACrashIsRefusedToo(t *testing.T) {
	b := newFixture(t, 5)
	b.CatchUp(b.Listener())
	renamed := b.Listener(keeping("payment"), onStream(func(s *listener.Stream) { s.Name = "renamed" }))
	b.Exec(`insert into tidemark.heartbeats values ('the dead', now() + interval '1.4 s', '{}');
		insert into tidemark.stream_leaders values ('default', 'the dead')`)
	_, err := b.RunTo(renamed, listener.RunOptions{})
	wantError[*listener.HaltError](t, err, "Listener.RetireStream")
}

func TestAStreamThatTheDatabaseHasLostBeginsWhereItDid(t *testing.T) {
	b := newFixture(t, 30)
	b.Start(
		b.Listener(onStream(func(s *listener.Stream) { s.Start = listener.Now })),
		listener.RunOptions{Start: listener.AtLedger(10)},
	)
	b.AwaitTip(testbed.Stream)
	b.Exec(`truncate tidemark.horizon_cursors, tidemark.horizon_events, tidemark.transfers, tidemark.contract_calls`)
	b.Chain.Grow(5)
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, between(b, 10, b.Chain.Latest()))
}

func TestOldestAheadOfTheCursorWaitsForAnEndpointWithMoreHistory(t *testing.T) {
	b := newFixture(t, 10)
	b.CatchUp(b.Listener())
	b.Chain.Grow(30)
	b.Horizon.Set(func(o *simulator.Options) { o.Key.Value = "not given" })
	l := b.Listener(reading(b.Serve(simulator.NewServer(b.Chain, simulator.Options{Oldest: 30})), b.HorizonURL))
	b.Start(l, replayAll)
	awaitState(b, l, listener.Stalled, "gap")
	b.Horizon.Set(func(o *simulator.Options) { o.Key.Value = "" })
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}
