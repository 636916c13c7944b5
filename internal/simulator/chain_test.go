package simulator_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
)

func grown(seed uint64, shape simulator.Shape, ledgers int) *simulator.Chain {
	chain := simulator.NewChain(simulator.ChainOptions{Seed: seed, Shape: shape})
	chain.Grow(ledgers)
	return chain
}

func Example() {
	chain := simulator.NewChain(simulator.ChainOptions{})
	deposit := simulator.Payment(simulator.Muxed(simulator.Account("exchange"), 7), simulator.Native, "12.5")
	ledger := chain.Close(simulator.Tx{Ops: []simulator.Op{deposit}})

	op := ledger.Operations[0]
	fmt.Println(op.ID, op.Type, op.Legs[0].Amount, op.Legs[0].ToMuxedID)
	// Output: 8589938689 payment 12.5000000 7
}

func TestTheSeedDecidesTheChain(t *testing.T) {
	first := grown(1, simulator.Small, 30).Operations()
	equal(t, "the same seed", grown(1, simulator.Small, 30).Operations(), first)
	if grown(2, simulator.Small, 30).Operations()[0].TransactionHash == first[0].TransactionHash {
		t.Error("another seed gave the same hash")
	}
}

func TestTruthOfEachBuilder(t *testing.T) {
	leg := func(from, to, muxedID, asset, amount string) []simulator.Leg {
		return []simulator.Leg{{From: from, To: to, ToMuxedID: muxedID, Asset: asset, Amount: amount}}
	}
	vault, native := simulator.Contract("vault"), simulator.Native
	for name, c := range map[string]struct {
		op   simulator.Op
		legs []simulator.Leg
		call *simulator.Call
	}{
		"muxed id 0": {
			op:   simulator.Payment(simulator.Muxed(bob, 0), usd, "1.5"),
			legs: leg(alice, bob, "0", usd, "1.5000000"),
		},
		"another source": {op: pay.From(simulator.Muxed(bob, 4)), legs: leg(bob, bob, "", native, "1.0000000")},
		"path payment": {
			op:   simulator.PathPaymentStrictSend(bob, usd, "2", native, "9"),
			legs: leg(alice, bob, "", usd, "2.0000000"),
		},
		"new account": {op: simulator.CreateAccount(bob, "3"), legs: leg(alice, bob, "", native, "3.0000000")},
		"merge":       {op: simulator.Merge(bob, "4"), legs: leg(alice, bob, "", native, "4.0000000")},
		"clawback":    {op: simulator.Clawback(bob, usd, "5"), legs: leg(bob, "", "", usd, "5.0000000")},
		"offer":       {op: simulator.SellOffer(0, usd, native, "6")},
		"constructor": {op: simulator.Construct(simulator.Address(vault), simulator.Symbol("mint"))},
		"call": {
			op: simulator.Invoke(vault, "mint").
				Moving(simulator.BalanceChange{Type: "mint", To: vault, Asset: usd, Amount: "7"}),
			legs: leg(strings.TrimPrefix(usd, "USD:"), vault, "", usd, "7.0000000"),
			call: &simulator.Call{Contract: vault, Function: "mint"},
		},
	} {
		truth := payments(1).Close(simulator.Tx{Failed: true, Ops: []simulator.Op{pay}}, tx(c.op)).Operations
		equal(t, name+": count", len(truth), 1)
		equal(t, name+": id", truth[0].ID, token(2, 2, 1))
		equal(t, name+": legs", truth[0].Legs, c.legs)
		equal(t, name+": call", truth[0].Call, c.call)
	}
}

func TestSmallHasTheAwkwardCases(t *testing.T) {
	seen := map[string]bool{}
	for _, op := range grown(1, simulator.Small, 300).Operations() {
		seen[op.Type], seen["memo "+op.Memo.Type] = true, true
		seen["NUL"] = seen["NUL"] || strings.Contains(op.Memo.Value, "\x00")
		seen["bad bytes"] = seen["bad bytes"] || strings.Contains(op.Memo.Value, "\xff")
		for _, leg := range op.Legs {
			seen["muxed "+leg.ToMuxedID] = true
			seen["mint"] = seen["mint"] || op.Call != nil && strings.HasSuffix(leg.Asset, ":"+leg.From)
		}
	}
	for _, want := range []string{
		"account_merge", "clawback", "create_account", "path_payment_strict_send", "path_payment_strict_receive",
		"memo text", "memo id", "memo hash", "memo return", "NUL", "bad bytes", "muxed 0", "mint",
	} {
		equal(t, want, seen[want], true)
	}
}

func TestMainnetHasThePublicNetworksVolume(t *testing.T) {
	const ledgers = 40
	operations := grown(1, simulator.Mainnet, ledgers).Operations()
	transactions := map[string]bool{}
	for _, op := range operations {
		transactions[op.TransactionHash] = true
	}
	if ops, txs := len(
		operations,
	)/ledgers, len(
		transactions,
	)/ledgers; ops < 380 || ops > 460 || txs < 110 ||
		txs > 140 {
		t.Errorf("%d operations in %d transactions a ledger, want about 420 in 125", ops, txs)
	}
}

func TestConcurrentWritersLoseNoLedger(t *testing.T) {
	chain := payments(3)
	h := serve(t, chain, simulator.Options{})
	var writers sync.WaitGroup
	writers.Go(func() { chain.Grow(20) })
	writers.Go(func() { chain.Grow(20) })
	writers.Go(func() { chain.Close(tx(pay)) })
	summary := frames(t, h.open("/ledgers?limit=43", asStream...))
	writers.Wait()

	want := "open"
	for ledger := 2; ledger <= 44; ledger++ {
		want += fmt.Sprint(" ", ledger)
	}
	equal(t, "stream", summary, want+" close")
}
