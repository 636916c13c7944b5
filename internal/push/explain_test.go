package push_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/push"
)

func TestARefusalSaysWhereAndWhy(t *testing.T) {
	for _, edit := range []struct{ old, new, want string }{
		{`{}`, `{"rate": NaN}`, "not JSON at line 1, column 114, in /payload/rate: JSON has no NaN"},
		{`{}`, "{\n\"é\": 1, \"rate\": nan}", "line 2, column 18, in /payload/rate: JSON has no NaN"},
		{`{}`, `{"rate": -Infinity}`, "no NaN or Infinity"},
		{`{}`, `{"paid": True}`, "in /payload/paid: write true"},
		{`{}`, `{'a': 1}`, "double quotes"},
		{`{}`, `{"a": 1, }`, "no comma"},
		{`{}`, `{"a": 1 /* one */}`, "no comments"},
		{`{}`, "{\"a\": \"x\ny\"}", "line break"},
		{`{}`, `{"a": 1`, "ends too soon"},
		{`{}`, `{}} {`, "the first ends before line 1, column 108"},
		{`{}`, `{"a": 1, "a": 2}`, "duplicate key, just before line 1, column 121, in /payload"},
		{`{}`, "{\"a\": \"\xff\"}", "UTF-8, just before line 1, column 114, in /payload/a"},
		{`{}`, `{"credentials": {"hunter2": hunter2}}`, "in /payload/credentials ("},
		{`{}`, `{"` + seed + `": NaN}`, "in /payload: "},
		{`:1,`, `:"1",`, "it is a string, so send it without the quotes"},
		{`{}`, `{},"ledger":"7"`, "without the quotes"},
		{`{}`, `{},"schemaVersion":"2"`, "without the quotes"},
		{`{}`, `"{}"`, "without the quotes"},
		{`"2026-01-01T00:00:00Z"`, `"1767225600"`, "without the quotes"},
		{`"e"`, `7`, "put it in quotes"},
		{`"eventId"`, `"event_id"`, "it is missing"},
		{`:00Z`, `:00`, "time zone"},
		{`:00Z`, `:00+0100`, "with a colon"},
		{`:00Z`, `:00+01`, "with a colon"},
		{`01-01T`, `02-30 `, "no such date"},
	} {
		problem := admit(t, strings.Replace(sound, edit.old, edit.new, 1)).Problem()
		leaks := strings.Contains(problem, "hunter2") || strings.Contains(problem, seed)
		if leaks || !strings.Contains(problem, edit.want) {
			t.Errorf("%s: got %q, want %q", edit.new, problem, edit.want)
		}
	}
}

func TestABatchThatIsNotJSONNamesTheEvent(t *testing.T) {
	bad := strings.Replace(sound, `{}`, `{"rate": NaN}`, 1)
	_, err := push.SplitBatch([]byte(`{"events":[` + sound + ",\n" + bad + `]}`))
	const want = "line 2, column 114, in /events/1/payload/rate: JSON has no NaN"
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestEveryRFC3339TimeIsTakenAndKeptAsSent(t *testing.T) {
	for _, at := range []string{
		"2026-01-15 10:30:00Z", "2026-01-15t10:30:00z", "2026-01-15 10:30:00.123456-05:00", "2016-12-31T23:59:60Z",
	} {
		item := admit(t, strings.Replace(sound, "2026-01-01T00:00:00Z", at, 1))
		if item.Invalid != nil || !strings.Contains(string(item.Payload), at) {
			t.Errorf("%s: %s %s", at, item.Problem(), item.Payload)
		}
	}
}

func TestAByteOrderMarkIsIgnored(t *testing.T) {
	if item := admit(t, "\uFEFF"+sound); item.Fingerprint != admit(t, sound).Fingerprint {
		t.Errorf("alone: %s", item.Problem())
	}
	if events, err := push.SplitBatch([]byte("\uFEFF" + `{"events":[` + sound + `]}`)); len(events) != 1 {
		t.Errorf("in a batch: %v", err)
	}
}
