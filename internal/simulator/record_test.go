package simulator_test

import (
	"encoding/json"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
)

func TestMembersInEachDialect(t *testing.T) {
	offer, extend := simulator.SellOffer(9, usd, simulator.Native, "1"), simulator.ExtendTTL(5)
	toMuxed := func(id uint64) simulator.Op { return simulator.Payment(simulator.Muxed(bob, id), usd, "1") }
	for _, c := range []struct {
		op   simulator.Op
		name string
		want [3]string // current, old, pre-muxed
	}{
		{offer, "type", [3]string{`"manage_sell_offer"`, `"manage_offer"`, `"manage_offer"`}},
		{offer, "offer_id", [3]string{`"9"`, `9`, `9`}},
		{extend, "ledgers_to_expire", [3]string{``, `5`, `5`}},
		{toMuxed(1<<53 + 1), "to_muxed_id", [3]string{`"9007199254740993"`, `9007199254740993`, ``}},
		{toMuxed(0), "to_muxed_id", [3]string{}},
		{simulator.Invoke(simulator.Contract("c"), "f"), "asset_balance_changes", [3]string{`null`, `[]`, `[]`}},
		{simulator.Unknown(99), "type", [3]string{`"unknown"`, `"unknown"`, `"unknown"`}},
		{pay.With("schemaVersion", "2.0"), "schemaVersion", [3]string{`2.0`, `2.0`, `2.0`}},
		{pay.With("amount", ""), "amount", [3]string{}},
	} {
		chain := payments(1)
		id := chain.Close(tx(c.op)).Operations[0].ID
		for dialect, want := range c.want {
			h := serve(t, chain, simulator.Options{Dialect: simulator.Dialect(dialect)})
			equal(t, c.name, h.operation(id)[c.name], want)
		}
	}
}

func TestEditsBelongToOneHost(t *testing.T) {
	chain := payments(4)
	tampered, hidden, stubbed := token(2, 1, 1), token(3, 1, 1), token(4, 1, 1)
	h := serve(t, chain, simulator.Options{
		Edit:    map[int64]simulator.Edit{hidden: {Hide: true}},
		Stubbed: simulator.Stubbed{IDs: []int64{stubbed}},
	})
	h.Tamper(tampered, "amount", `"9.0000000"`)

	equal(t, "tampered", h.operation(tampered)["amount"], `"9.0000000"`)
	equal(t, "on another host", serve(t, chain, simulator.Options{}).operation(tampered)["amount"], `"1.0000000"`)
	equal(t, "page", h.ledgersOn("/operations"), []int64{2, 4})
	equal(t, "hidden count", h.record("/ledgers/3")["operation_count"], "0")
	stub := h.operation(stubbed)
	equal(t, "stub", []string{stub["type"], stub["type_i"], stub["amount"]}, []string{`"unknown"`, "1", ""})
}

func TestATextMemoIsExactOnlyInMemoBytes(t *testing.T) {
	chain := payments(1)
	op := chain.Close(simulator.Tx{Memo: simulator.TextMemo("a\x00b\xff"), Ops: []simulator.Op{pay}}).Operations[0]
	record := serve(t, chain, simulator.Options{}).record("/transactions/" + op.TransactionHash)
	equal(t, "memo", record["memo"], "\"ab\ufffd\"")
	equal(t, "memo_bytes", record["memo_bytes"], `"YQBi/w=="`)
}

func TestAFeeBumpIsFoundByItsInnerHashToo(t *testing.T) {
	chain := payments(1)
	op := chain.Close(simulator.Tx{FeeBump: true, Ops: []simulator.Op{pay}}).Operations[0]
	h := serve(t, chain, simulator.Options{})
	outer := h.record("/transactions/" + op.TransactionHash)
	var inner struct{ Hash string }
	check(t, json.Unmarshal([]byte(outer["inner_transaction"]), &inner))

	record := h.record("/transactions/" + inner.Hash)
	equal(t, "hash", record["hash"], `"`+inner.Hash+`"`)
	equal(t, "paging_token", record["paging_token"], outer["paging_token"])
}
