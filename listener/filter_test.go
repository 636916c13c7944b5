package listener_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/quarantine"
)

func filtering(f listener.Filter) func(*listener.Config) {
	return onStream(func(s *listener.Stream) { s.Filter = f })
}

var watching = filtering(listener.Filter{WatchedAccounts: true})

func TestFiltersKeepWhatMatchesAndWhatCannotBeRead(t *testing.T) {
	usd, vault, token := simulator.Asset("USD", carol), simulator.Contract("vault"), simulator.Contract("token")
	moving := func(from, to string) simulator.Op {
		return simulator.Invoke(
			token,
			"transfer",
		).Moving(
			simulator.BalanceChange{Type: "transfer", From: from, To: to, Asset: usd, Amount: "1"},
		)
	}
	ops := []simulator.Op{
		1:  simulator.Payment(bob, simulator.Native, "1"),
		2:  simulator.Payment(simulator.Muxed(bob, 0), usd, "1"),
		3:  simulator.PathPaymentStrictSend(alice, simulator.Native, "1", usd, "1"),
		4:  simulator.SellOffer(0, simulator.Native, usd, "1").From(bob),
		5:  simulator.ClaimableBalance(bob, simulator.Native, "1"),
		6:  simulator.Merge(bob, "1"),
		7:  moving(vault, simulator.Muxed(bob, 0)),
		8:  simulator.Invoke(vault, "poke"),
		9:  simulator.Merge(alice, "1"),
		10: simulator.Unknown(27),
		11: simulator.Payment(alice, simulator.Native, "1").With("to", ""),
	}[1:]
	for name, c := range map[string]struct {
		filter        listener.Filter
		watched, want string
	}{
		"types":     {listener.Filter{Types: []string{"payment", "account_merge"}}, "", "1 2 6 9"},
		"assets":    {listener.Filter{Assets: []string{usd}}, "", "2 3 4 7"},
		"contracts": {listener.Filter{Contracts: []string{vault}}, "", "7 8"},
		"both":      {listener.Filter{Types: []string{"payment"}, Assets: []string{usd}}, "", "2"},
		"G":         {listener.Filter{WatchedAccounts: true}, bob, "1 2 4 5 6 7"},
		"M":         {listener.Filter{WatchedAccounts: true}, simulator.Muxed(bob, 0), "2 7"},
		"C":         {listener.Filter{WatchedAccounts: true}, vault, "7"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, 0)
			b.Chain.Close(simulator.Tx{Ops: ops, Memo: simulator.TextMemo("kept")})
			l := b.Listener(filtering(c.filter))
			_, err := l.Watch(t.Context(), "", strings.Fields(strings.ToLower(c.watched)), byTester)
			b.Must(err)
			b.CatchUp(l)
			b.WantRows(
				`select status, string_agg((paging_token & 4095)::text, ' ' order by paging_token),
					min(payload->'transaction'->>'memo')
				from tidemark.horizon_events group by 1 order by 1`,
				"applied|"+c.want+"|kept",
				"quarantined|10 11|kept",
			)
			b.WantRows(`select paging_token & 4095 from tidemark.horizon_cursors`, "11")
		})
	}
}

func TestAnOperationThatBecomesReadableFacesTheFilter(t *testing.T) {
	b := newFixture(t, 0)
	closed := b.Chain.Close(pay(alice, bob, "1"), pay(alice, carol, "2"))
	b.Horizon.Set(func(o *simulator.Options) { o.Stubbed.IDs = tokensOf(closed.Operations) })
	l := b.Listener(watching)
	b.Exec(`insert into tidemark.watched_accounts values ('default', $1)`, bob)
	b.CatchUp(l)

	b.Horizon.Set(func(o *simulator.Options) { o.Stubbed.IDs = nil })
	done, err := l.Replay(t.Context(), quarantine.Request{All: &quarantine.Filter{}, Refetch: true, By: byTester})
	if done.Counts[quarantine.ResultApplied] != 1 || done.Counts[quarantine.ResultFilteredOut] != 1 {
		t.Errorf("got %+v, %v", done, err)
	}
	b.WantRows(`select to_account from tidemark.transfers`, bob)
}

func TestAnAccountCommittedBeforeALedgerClosesIsNeverMissed(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(pay(alice, bob, "1"))
	l := b.Listener(watching)
	b.Start(l, listener.RunOptions{})
	awaitState(b, l, listener.Waiting, "watch list is empty")

	b.Exec(`insert into tidemark.watched_accounts values ('default', $1)`, bob)
	for n := range 30 {
		account := simulator.Account(strings.Repeat("new", n+1))
		b.Exec(`insert into tidemark.watched_accounts values ('default', $1)`, account)
		b.Chain.Close(pay(alice, account, "1"))
	}
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())

	b.Exec(`delete from tidemark.watched_accounts`)
	b.Chain.Close(pay(alice, carol, "1"))
	awaitState(b, l, listener.Waiting, "watch list is empty")
	b.Exec(`insert into tidemark.watched_accounts values ('default', $1)`, carol)
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())

	if _, err := b.Pool.Exec(
		t.Context(),
		`insert into tidemark.watched_accounts values ('default', lower($1))`,
		alice,
	); err == nil {
		t.Error("an address that could never match was taken")
	}
}

func TestAReplayAfterWideningPointsToBackfill(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(pay(alice, bob, "1"), pay(alice, carol, "2"), pay(alice, alice, "3"))
	l := b.Listener(watching)
	b.Exec(`insert into tidemark.watched_accounts values ('default', $1)`, bob)
	b.CatchUp(l)
	b.Exec(`insert into tidemark.watched_accounts values ('default', $1), ('default', $2)`, carol, alice)
	if tally, err := b.RunTo(l, replayAll); tally.Stale != 2 {
		t.Errorf("got %+v, %v", tally, err)
	}
	b.WantRows(`select count(*) from tidemark.event_rejections where detail like '%Listener.Backfill%'`, "2")

	cursor := b.Rows(`select paging_token from tidemark.horizon_cursors`)
	for _, dryRun := range []bool{true, false} {
		b.WantRows(`select amount::int from tidemark.transfers`, "1")
		done, err := l.Backfill(
			t.Context(),
			listener.Backfill{
				Start:    listener.Oldest,
				End:      listener.Now,
				Accounts: []string{carol},
				By:       byTester,
				DryRun:   dryRun,
			},
		)
		if done.Applied != 1 {
			t.Errorf("got %+v, %v", done, err)
		}
	}
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "1", "2")
	b.WantRows(`select paging_token from tidemark.horizon_cursors`, cursor...)
	b.WantRows(`select detail->>'admitted' from tidemark.audit_log where action = 'backfill'`, "1")
}

func TestAnAccountsOwnFeedIsFollowedFromBeforeItExists(t *testing.T) {
	b := newFixture(t, 20)
	l := b.Listener(onStream(func(s *listener.Stream) { s.Account = carol }))
	stop := b.Start(l, listener.RunOptions{})
	b.AwaitTip(testbed.Stream)

	many := simulator.Tx{
		Memo: simulator.IDMemo(7),
		Ops:  slices.Repeat([]simulator.Op{simulator.Payment(carol, simulator.Native, "1")}, 90),
	}
	var hers []simulator.Operation
	for range 2 {
		hers = append(hers, b.Chain.Close(many, many, many).Operations...)
		b.Chain.Grow(20)
		b.AwaitTip(testbed.Stream)
	}
	b.WantExactlyOnce(testbed.Stream, hers)

	b.Must(stop())
	b.Chain.Grow(20)
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 60 }) // the last event is pruned, but nothing unread
	b.CatchUp(l)
	b.Chain.Grow(20)
	b.Horizon.Set(func(o *simulator.Options) { o.Oldest = 90 })
	wantError[*listener.HaltError](t, l.Run(t.Context()), "ledgers 84 to 89")
}
