package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stellar/go-stellar-sdk/keypair"

	"github.com/tidemark/tidemark/listener"
)

func TestFindSaysWhatBecameOfIt(t *testing.T) {
	s := newSession(t)
	paid := s.pay("invoice 7")
	s.fixture.CatchUp(s.listener)
	ahead := s.pay("invoice 8")
	s.open("find")

	for query, want := range map[string][]string{
		fmt.Sprint(paid.ID):  {"1 result for this operation", "Applied", "invoice 7", "250.0000000"},
		paid.TransactionHash: {"1 result for this transaction", fmt.Sprint(paid.ID), "Applied"},
		bob:                  {"for this account", fmt.Sprint(paid.ID), "Applied"},
		fmt.Sprint(ahead.ID): {"Not reached", "ahead of the cursor"},
		"nonsense":           {"No stream knows this operation"},
	} {
		s.until("(document.activeElement.select(), true)")
		s.keys(query + kb.Enter)
		s.see("main", want...)
	}

	seed := keypair.MustRandom().Seed()
	s.keys(seed + kb.Enter)
	s.see("[role=alert]", "secret seed")
	s.until("!location.href.includes(%q)", seed)
	if s.asked(seed) > 0 {
		t.Error("the seed was sent")
	}
}

// conflict has Horizon change a payment's amount, and reads it again.
func (s *session) conflict(id int64) {
	s.fixture.Horizon.Tamper(id, "amount", `"2500.0000000"`)
	_, err := s.fixture.RunTo(s.listener, listener.RunOptions{Start: listener.Oldest})
	s.fixture.Must(err)
}

func TestConflictIsShownFieldByField(t *testing.T) {
	s := newSession(t)
	paid := s.pay("invoice 7")
	s.fixture.CatchUp(s.listener)
	s.conflict(paid.ID)
	s.push(event("bonds", 1, 1, `{"amount": 9007199254740992, "same": 1, "gone": null}`))
	s.push(event("bonds", 1, 1, `{"amount": 9007199254740993, "same": 1, "new": [false]}`), []byte("{"))

	s.open("rejections")
	s.see("article", "INVALID_EVENT", "No operation id")
	const want = `[["payload.amount","9007199254740992","9007199254740993"],["payload.gone","null","absent"],` +
		`["payload.new","absent","[\n  false\n]"],["amount","\"250.0000000\"","\"2500.0000000\""]]`
	got := eval[string](s.browser,
		`JSON.stringify([...document.querySelectorAll("tbody tr")].map(r => [...r.cells].map(c => c.textContent)))`)
	if got != want {
		t.Errorf("the differences are\n got %s\nwant %s", got, want)
	}

	s.press(fmt.Sprint(paid.ID))
	s.see("main", "1 result", "Applied", "EVENT_ID_CONFLICT")
}

func TestPayloadIsShownExactly(t *testing.T) {
	s := newSession(t)
	members := []string{
		`"i128": -170141183460469231731687303715884105727`, `"u64": 18446744073709551615`,
		`"fraction": 0.1000000000000000000001`, `"__proto__": "kept"`, `"quoted": "a \"}\" \\"`, `"empty": {}`,
	}
	s.open("find")
	for i, member := range members {
		receipt := s.push(event("bonds", i, 1, "{"+member+"}"))[0]
		s.visit("find?q=" + receipt.OperationID)
		s.see(".json", member+"\n")
	}
}
