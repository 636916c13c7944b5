package ledger_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/ledger"
)

func TestDeduplicatorGivesEachVerdict(t *testing.T) {
	event := func(id string, token int64, body string) ledger.Event {
		e, err := ledger.NewEvent(id, token, "test", []byte(body))
		must(t, err)
		return e
	}
	stored, other := event("stored", 15, `{"a":1,"b":2}`), event("stored", 15, `{"a":1,"b":3}`)
	redactedMore := other
	redactedMore.WholeKeyFingerprint = stored.Fingerprint
	errDiff := errors.New("the diff failed")

	type deliveries = []ledger.Event
	for name, c := range map[string]struct {
		change func(*ledger.Deduplicator)
		events deliveries
		want   string
	}{
		"past the cursor":       {nil, deliveries{event("x", 21, `{}`)}, "[new]"},
		"at the cursor":         {nil, deliveries{event("x", 20, `{}`)}, "[stale]"},
		"around the pruned end": {nil, deliveries{event("x", 10, `{}`), event("y", 11, `{}`)}, "[passed over stale]"},
		"spelt otherwise":       {nil, deliveries{event("stored", 15, `{"b":2.0, "a":1}`)}, "[duplicate]"},
		"with other content":    {nil, deliveries{other, stored}, "[conflict in [b] duplicate]"},
		"redacted more":         {nil, deliveries{redactedMore}, "[duplicate]"},
		"twice in a batch": {
			nil, deliveries{event("x", 21, `{}`), event("x", 21, `{}`), event("x", 21, `{"c":1}`)},
			"[new duplicate conflict in [c]]",
		},
		"behind one in its batch": {nil, deliveries{event("x", 30, `{}`), event("y", 25, `{}`)}, "[new stale]"},
		"in any order": {
			func(d *ledger.Deduplicator) { d.InOrder = false },
			deliveries{event("x", 20, `{}`), event("y", 5, `{}`), stored}, "[new new duplicate]",
		},
		"with nothing stored": {
			func(d *ledger.Deduplicator) { *d = ledger.Deduplicator{} }, deliveries{stored, stored}, "[new duplicate]",
		},
		"with its payload pruned": {
			func(d *ledger.Deduplicator) { d.Stored["stored"] = ledger.Event{Fingerprint: stored.Fingerprint} },
			deliveries{stored, other}, "[duplicate conflict in []]",
		},
		"with no difference that counts": {
			func(d *ledger.Deduplicator) {
				d.Diff = func(_, _ []byte) ([]ledger.Difference, error) { return nil, nil }
			},
			deliveries{other}, "[duplicate]",
		},
		"with a diff that fails": {
			func(d *ledger.Deduplicator) {
				d.Diff = func(_, _ []byte) ([]ledger.Difference, error) { return nil, errDiff }
			},
			deliveries{other}, "[the diff failed]",
		},
	} {
		d := ledger.Deduplicator{
			Stored: map[string]ledger.Event{"stored": stored}, InOrder: true, Cursor: 20, PrunedThrough: 10,
		}
		if c.change != nil {
			c.change(&d)
		}
		var got []string
		for _, e := range c.events {
			got = append(got, describeVerdict(d.Check(&e)))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func describeVerdict(v ledger.Verdict, err error) string {
	conflict, isConflict := errors.AsType[*ledger.ConflictError](v.Refusal)
	switch {
	case err != nil:
		return err.Error()
	case v.New():
		return "new"
	case v == ledger.Verdict{Outcome: ledger.Duplicate}:
		return "duplicate"
	case v == ledger.Verdict{Outcome: ledger.PassedOver}:
		return "passed over"
	case v.Outcome == ledger.Rejected && isConflict:
		return fmt.Sprint("conflict in ", conflict.Fields)
	case v.Outcome == ledger.Rejected && v.Refusal.Code() == ledger.CodeStale:
		return "stale"
	}
	return fmt.Sprintf("%+v", v)
}
