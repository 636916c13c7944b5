package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stellar/go-stellar-sdk/keypair"

	"github.com/tidemark/tidemark/listener"
)

func TestFindSaysWhatBecameOfIt(t *testing.T) {
	d := newDesk(t)
	paid := d.pay("invoice 7")
	d.bed.CatchUp(d.listener)
	ahead := d.pay("invoice 8")
	d.open("find")

	for query, want := range map[string][]string{
		fmt.Sprint(paid.ID):  {"1 result for this operation", "Applied", "invoice 7", "250.0000000"},
		paid.TransactionHash: {"1 result for this transaction", fmt.Sprint(paid.ID), "Applied"},
		bob:                  {"for this account", fmt.Sprint(paid.ID), "Applied"},
		fmt.Sprint(ahead.ID): {"Not reached", "ahead of the cursor"},
		"nonsense":           {"No stream knows this operation"},
	} {
		d.until("(document.activeElement.select(), true)")
		d.keys(query + kb.Enter)
		d.see("main", want...)
	}

	seed := keypair.MustRandom().Seed()
	d.keys(seed + kb.Enter)
	d.see("[role=alert]", "secret seed")
	d.until("!location.href.includes(%q)", seed)
	if d.asked(seed) > 0 {
		t.Error("the seed was sent")
	}
}

// conflict has Horizon change a payment's amount, and reads it again.
func (d *desk) conflict(id int64) {
	d.bed.Horizon.Tamper(id, "amount", `"2500.0000000"`)
	_, err := d.bed.RunTo(d.listener, listener.RunOptions{Start: listener.Oldest})
	d.bed.Must(err)
}

func TestConflictIsShownFieldByField(t *testing.T) {
	d := newDesk(t)
	paid := d.pay("invoice 7")
	d.bed.CatchUp(d.listener)
	d.conflict(paid.ID)
	d.push(event("bonds", 1, 1, `{"amount": 9007199254740992, "same": 1, "gone": null}`))
	d.push(event("bonds", 1, 1, `{"amount": 9007199254740993, "same": 1, "new": [false]}`), []byte("{"))

	d.open("rejections")
	d.see("article", "INVALID_EVENT", "No operation id")
	const want = `[["payload.amount","9007199254740992","9007199254740993"],["payload.gone","null","absent"],` +
		`["payload.new","absent","[\n  false\n]"],["amount","\"250.0000000\"","\"2500.0000000\""]]`
	got := eval[string](d.browser, `JSON.stringify([...document.querySelectorAll("tbody tr")].map(r => [...r.cells].map(c => c.textContent)))`)
	if got != want {
		t.Errorf("the differences are\n got %s\nwant %s", got, want)
	}

	d.press(fmt.Sprint(paid.ID))
	d.see("main", "1 result", "Applied", "EVENT_ID_CONFLICT")
}

func TestPayloadIsShownExactly(t *testing.T) {
	d := newDesk(t)
	members := []string{
		`"i128": -170141183460469231731687303715884105727`, `"u64": 18446744073709551615`,
		`"fraction": 0.1000000000000000000001`, `"__proto__": "kept"`, `"quoted": "a \"}\" \\"`, `"empty": {}`,
	}
	d.open("find")
	for i, member := range members {
		receipt := d.push(event("bonds", i, 1, "{"+member+"}"))[0]
		d.visit("find?q=" + receipt.OperationID)
		d.see(".json", member+"\n")
	}
}
