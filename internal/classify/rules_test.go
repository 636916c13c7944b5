package classify_test

import (
	"context"
	"testing"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

const (
	payment = `"type":"payment","type_i":1,"from":"GANN","to":"GBOB","asset_type":"native"`
	merge   = `"type":"account_merge","type_i":8,"account":"GANN","into":"GBOB"`
)

// watcher classifies operations, and filters them by a watch list of one account.
type watcher struct {
	classify.Rules
	account string
}

func watching(account string) *watcher {
	return &watcher{account: account, Rules: classify.Rules{
		Kind: ledger.HorizonStream, Filter: filter.Filter{WatchedAccounts: true},
		Classifier: quarantine.Classifier{KnownVersions: []int64{1}},
	}}
}

func (w *watcher) classify(t *testing.T, fields string) (*classify.Item, *canonical.Value) {
	const common = `{"source_account":"GANN","transaction_hash":"h","created_at":"2026-01-01T00:00:00Z",`
	payload, err := new(canonical.Parser).Parse([]byte(common + fields + "}"))
	if err != nil {
		t.Fatal(err)
	}
	item := new(classify.Item)
	item.PagingToken, item.Type = 100, operation.Type(payload).Text()
	w.Classify(item, payload)
	return item, payload
}

func (w *watcher) keeps(t *testing.T, item *classify.Item, payload *canonical.Value, only map[string]bool) bool {
	list := func(context.Context, []string) (map[string]bool, error) { return map[string]bool{w.account: true}, nil }
	keeps, err := w.Keeps(t.Context(), list, only, []*classify.Item{item}, []*canonical.Value{payload})
	if err != nil {
		t.Fatal(err)
	}
	return keeps[0]
}

func TestWhatCannotBeReadIsKept(t *testing.T) {
	w := watching("GSTRANGER")
	for _, c := range []struct {
		fields        string
		reason        quarantine.Reason
		invalid, kept bool
	}{
		{fields: payment + `,"amount":"1"`},
		{fields: payment + `,"amount":"one"`, reason: quarantine.Undecodable, kept: true},
		{fields: `"type":"teleport","type_i":99`, reason: quarantine.UnknownOperationType, kept: true},
		{fields: payment + `,"schemaVersion":2`, reason: quarantine.UnknownSchemaVersion, kept: true},
		{fields: payment + `,"amount":"1","schemaVersion":null`, invalid: true, kept: true},
	} {
		item, payload := w.classify(t, c.fields)
		kept := w.keeps(t, item, payload, nil)
		if item.Cause.Reason != c.reason || (item.Invalid != nil) != c.invalid || kept != c.kept {
			t.Errorf("%s: its cause is %q, invalid %v, kept %v", c.fields, item.Cause.Reason, item.Invalid, kept)
		}
	}
}

func TestOnlyNarrowsTheFilter(t *testing.T) {
	w := watching("GBOB")
	item, payload := w.classify(t, payment+`,"amount":"1"`)
	for account, want := range map[string]bool{"GANN": true, "GSTRANGER": false} {
		if got := w.keeps(t, item, payload, map[string]bool{account: true}); got != want {
			t.Errorf("for only %s, kept is %v", account, got)
		}
	}
}

// mergeOf is a transaction with no memo, whose merge moved this amount, or an unknown one.
type mergeOf string

func (mergeOf) Memo() (kind, memo string, err error) { return "", "", nil }
func (m mergeOf) MergeAmount(int) (string, bool)     { return string(m), m != "" }

func TestAMergeIsFilteredBeforeItsAmountIsKnown(t *testing.T) {
	for account, want := range map[string]bool{"GBOB": true, "GSTRANGER": false} {
		w := watching(account)
		item, payload := w.classify(t, merge)
		if got := w.keeps(t, item, payload, nil); got != want {
			t.Errorf("watching %s, kept is %v", account, got)
		}
	}

	w := watching("GBOB")
	item, payload := w.classify(t, merge)
	operation.Attach(payload, item.PagingToken, mergeOf("2.5"))
	w.AddTransaction(item, payload)
	if got := item.Transfers[0]; got.Amount != "2.5000000" || got.SentAmount != got.Amount || !item.Readable() {
		t.Errorf("the transfer is %+v, and the problem %q", got, item.Problem())
	}

	item, payload = w.classify(t, merge)
	operation.Attach(payload, item.PagingToken, mergeOf(""))
	w.AddTransaction(item, payload)
	if item.Cause.Reason != quarantine.Undecodable {
		t.Errorf("a merge without an amount has the cause %q", item.Cause.Reason)
	}
}

func TestOnlyAnOperationKeptForItsIssuerWasUnwantedWhenRead(t *testing.T) {
	const clawback = `"type":"clawback","type_i":19,"from":"GBOB","amount":"1",` +
		`"asset_type":"credit_alphanum4","asset_code":"USD","asset_issuer":"GISSUER"`
	for account, want := range map[string]bool{"GISSUER": true, "GBOB": false} {
		w := watching(account)
		item, payload := w.classify(t, clawback)
		if !w.keeps(t, item, payload, nil) {
			t.Errorf("watching %s, it is not kept", account)
		}
		if item.UnwantedWhenRead(item.PagingToken) != want || item.UnwantedWhenRead(item.PagingToken-1) {
			t.Errorf("watching %s: want %v up to the token, and false after it", account, want)
		}
	}
}
