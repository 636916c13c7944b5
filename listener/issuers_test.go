package listener_test

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
)

var (
	issuer = simulator.Account("issuer")
	usd    = simulator.Asset("USD", issuer)
)

// moving is a contract call by alice with one balance change of USD.
func moving(kind, from, to, amount string) simulator.Tx {
	change := simulator.BalanceChange{Type: kind, From: from, To: to, Asset: usd, Amount: amount}
	return simulator.Tx{
		Source: alice,
		Ops:    []simulator.Op{simulator.Invoke(simulator.Contract("usd"), kind).Moving(change)},
	}
}

// watchingOnly returns a listener whose stream keeps only what involves these accounts.
func watchingOnly(b *testbed.Fixture, accounts ...string) *listener.Listener {
	l := b.Listener(onStream(func(s *listener.Stream) { s.Filter.WatchedAccounts = true }))
	_, err := l.Watch(b.Context(), "", accounts, byTester)
	b.Must(err)
	return l
}

func TestTheIssuerIsAPartyToMintsBurnsAndClawbacks(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(moving("mint", "", bob, "1"), moving("burn", bob, "", "2"), moving("clawback", bob, "", "3"),
		moving("transfer", bob, carol, "4"))
	b.CatchUp(watchingOnly(b, issuer))
	b.WantRows(`select kind, from_account, to_account from tidemark.transfers order by paging_token`,
		"mint|"+issuer+"|"+bob, "burn|"+bob+"|"+issuer, "clawback|"+bob+"|")
}

func TestIssuersOperationsFromBeforeTheUpgradeAreNotStale(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(moving("burn", bob, "", "1"), pay(alice, carol, "2"), pay(alice, issuer, "3"))
	l := watchingOnly(b, carol)
	b.CatchUp(l)
	b.Exec(`update tidemark.horizon_cursors set issuers_after = paging_token`) // as the migration does
	b.Chain.Close(moving("burn", bob, "", "4"))
	b.CatchUp(l)
	watchingOnly(b, issuer)

	// The payment and the later burn were passed over for another reason: the issuer was not watched.
	if tally, err := b.RunTo(l, replayAll); tally != (ledger.Tally{Duplicate: 1, Stale: 2, PassedOver: 1}) {
		t.Errorf("a replay gave %+v, %v", tally, err)
	}
	if done, err := l.Verify(t.Context(), "", listener.Oldest, listener.Now, listener.Observer{}); done.Findings != 2 {
		t.Errorf("verify found %+v, %v", done, err)
	}
	_, err := l.Backfill(
		t.Context(),
		listener.Backfill{Start: listener.Oldest, End: listener.Now, Accounts: []string{issuer}, By: byTester},
	)
	b.Must(err)
	b.WantRows(`select amount::int from tidemark.transfers order by 1`, "1", "2", "3", "4")
}

func TestHorizonsThatSpellAnIssuersTransferOtherwiseAgree(t *testing.T) {
	b := newFixture(t, 0)
	operations := b.Chain.Close(moving("transfer", issuer, bob, "1"), moving("transfer", bob, issuer, "2"),
		moving("transfer", carol, bob, "3"), moving("transfer", issuer, bob, "4")).Operations
	l := b.Listener()
	b.CatchUp(l)
	for i, change := range []struct{ kind, side, amount string }{
		{"mint", "to", "1"}, {"burn", "from", "2"},
		{"mint", "to", "3"}, {"mint", "to", "5"}, // another sender, and another amount
	} {
		b.Horizon.Tamper(operations[i].ID, "asset_balance_changes", fmt.Sprintf(
			`[{"asset_type":"credit_alphanum4","asset_code":"USD","asset_issuer":%q,`+
				`"type":%q,%q:%q,"amount":"%s.0000000"}]`,
			issuer,
			change.kind,
			change.side,
			bob,
			change.amount,
		))
	}
	if tally, err := b.RunTo(l, replayAll); tally != (ledger.Tally{Duplicate: 2, Conflict: 2}) {
		t.Errorf("a replay gave %+v, %v", tally, err)
	}
	if done, err := l.Verify(t.Context(), "", listener.Oldest, listener.Now, listener.Observer{}); done.Findings != 2 {
		t.Errorf("verify found %+v, %v", done, err)
	}
}

func TestATransferSaysWhatItsSenderSpent(t *testing.T) {
	b := newFixture(t, 0)
	b.Exec(`create table spent (paging_token bigint, asset text, amount numeric)`)
	b.Chain.Close(simulator.Tx{Source: alice, Ops: []simulator.Op{
		simulator.PathPaymentStrictSend(bob, simulator.Native, "0.0030616", usd, "0.0000001"),
		simulator.PathPaymentStrictReceive(bob, usd, "5", simulator.Native, "20"),
		simulator.Payment(bob, usd, "7"),
		simulator.PathPaymentStrictReceive(
			bob,
			usd,
			"8",
			simulator.Native,
			"9",
		).With(
			"source_amount",
			"",
		), // as in old records
	}})
	b.CatchUp(b.Listener(projecting(projection.SQL("spent", projection.AnyOrder,
		`insert into spent select paging_token, sent_asset, sent_amount from new_transfers`, ""))))

	want := []string{"1|" + usd + "|0.0000001", "2|native|20.0000000", "3|" + usd + "|7.0000000", "4||"}
	b.WantRows(`select paging_token & 4095, sent_asset, sent_amount from tidemark.transfers order by 1`, want...)
	b.WantRows(`select paging_token & 4095, asset, amount from spent order by 1`, want...)
}

// asReleased takes from the rows of transfers what schema version 1 did not write.
func asReleased(b *testbed.Fixture) {
	b.Exec(`update tidemark.transfers set paging_token = null, sent_asset = null, sent_amount = null,
			from_account = case when kind <> 'mint' then from_account end,
			to_account = case when kind <> 'burn' then to_account end;
		update tidemark.horizon_cursors set repair_after = ''`)
}

func TestOldTransfersAreFilledInAsARunWouldWriteThem(t *testing.T) {
	b := newFixture(t, 300)
	b.Chain.Close(simulator.Tx{Ops: []simulator.Op{
		simulator.PathPaymentStrictSend(bob, usd, "1", simulator.Native, "2").With("source_amount", `"n/a"`),
		simulator.PathPaymentStrictSend(bob, usd, "1", simulator.Native, "2").With("source_amount", `"2.5"`),
		simulator.PathPaymentStrictSend(bob, usd, "1", usd, "2").With("source_asset_code", ""),
	}})
	l := b.Listener()
	b.CatchUp(l)
	const all = `select t from tidemark.transfers t order by operation_id, leg`
	fresh := b.Rows(all)
	b.WantRows(`select count(distinct kind) from tidemark.transfers`, "4")

	asReleased(b)
	if _, err := l.Verify(t.Context(), "", listener.Position{}, listener.Position{}, listener.Observer{}); err == nil {
		t.Error("verify judged rows that are yet to be filled in")
	}
	if done, err := l.Prune(t.Context(), "", 0, byTester, false); done.Events != 0 || !streamStatus(b, l).Upgrading {
		t.Errorf("pruning took payloads that the upgrade needs: %+v, %v", done, err)
	}
	_, err := l.Migrate(t.Context())
	b.Must(err)
	b.WantRows(all, fresh...)

	asReleased(b)
	b.Start(l, listener.RunOptions{})
	b.Await("a daemon to fill them in", func() bool { return !streamStatus(b, l).Upgrading })
	b.WantRows(all, fresh...)
}
