package push_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/push"
)

func TestSplitBatchGetsPastAnEventTooDeepForTheDecoder(t *testing.T) {
	deep := strings.Repeat(`{"]\"":[`, 10_000) + strings.Repeat("]}", 10_000)
	events, err := push.SplitBatch([]byte(`{"events":[` + sound + `,` + deep + `,` + sound + `]}`))
	if err != nil || len(events) != 3 || string(events[0]) != sound || string(events[2]) != sound {
		t.Fatalf("got %d events, %v", len(events), err)
	}
	if problem := admit(t, string(events[1])).Problem(); !strings.Contains(problem, "64 levels") {
		t.Errorf("the deep event's problem is %q", problem)
	}
}

// The splitter agrees with the standard library on which bodies are batches,
// and on each event's bytes.
func FuzzSplitBatch(f *testing.F) {
	for _, body := range []string{
		`{"events":[` + sound + `]}`, ` {"a":{"events":[]}, "\u0065vents" : [ 1 , "\ud800" , {"a":1,"a":2} ] } `,
		`{"events":[]}`, `{"events":[1],"events":[2]}`, `{"events":[1,]}`, `{"events":[1]}{}`,
		`{"Events":[1]}`, `{"events":null}`,
	} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := push.SplitBatch(body)
		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
		if !json.Valid(body) && bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) >= 128 {
			return // what lies that deep is not read, and its event is refused
		}
		want := eventsIn(body)
		if len(want) > push.MaxBatch {
			want = nil
		}
		if (err == nil) != (len(want) > 0) ||
			!slices.EqualFunc(got, want, func(a []byte, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// eventsIn returns nil unless the body is an object with one member events.
func eventsIn(body []byte) (events []json.RawMessage) {
	decoder, lists := json.NewDecoder(bytes.NewReader(body)), 0
	if open, _ := decoder.Token(); !json.Valid(body) || open != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var value json.RawMessage
		name, _ := decoder.Token()
		if decoder.Decode(&value) == nil && name == "events" {
			if lists++; lists > 1 || json.Unmarshal(value, &events) != nil {
				return nil
			}
		}
	}
	return events
}
