package classify_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/ledger"
)

func TestDiffNamesMaterialFields(t *testing.T) {
	const horizon, pushed = ledger.HorizonStream, ledger.PushedStream
	for _, c := range []struct {
		kind                    ledger.StreamKind
		stored, delivered, want string
	}{
		{horizon, `{"a":1,"b":{"c":[1,2]},"d":1}`, `{"a":"1","b":{"c":[1,3,4]},"e":1}`,
			`[a 1 "1"][b.c[1] 2 3][b.c[2]  4][d 1 ][e  1]`},
		{horizon, `{"to":"G"}`, `{"to":"G","to_muxed":"M","to_muxed_id":"7"}`, ``},
		{horizon, `{"to_muxed_id":"6"}`, `{"to_muxed_id":"7"}`, `[to_muxed_id "6" "7"]`},
		{horizon, `{"type":"unknown"}`, `{"amount":"1","type":"payment"}`, ``},
		{horizon, `{"memo":"[REDACTED]"}`, `{"memo":"x"}`, `[memo "[REDACTED]" "x"]`},
		{pushed, `{"type":"unknown"}`, `{"type":"other"}`, `[type "unknown" "other"]`},
		{pushed, `{}`, `{"to_muxed":"M"}`, `[to_muxed  "M"]`},
		{pushed, `{"pin":{"a":1}}`, `{"pin":"[REDACTED]"}`, ``},
		{pushed, `{}`, `{"pin":"[REDACTED]"}`, `[pin  "[REDACTED]"]`},
		{pushed, `{}`, `{"schemaVersion":1}`, ``},
		{pushed, `{}`, `{"schemaVersion":2}`, `[schemaVersion  2]`},
	} {
		differences, err := classify.Diff(c.kind, []byte(c.stored), []byte(c.delivered))
		require.NoError(t, err)
		got := ""
		for _, d := range differences {
			got += fmt.Sprintf("[%s %s %s]", d.Path, []byte(d.Stored), []byte(d.Delivered))
		}
		if got != c.want {
			t.Errorf("%s, %s against %s:\n got %s\nwant %s", c.kind, c.stored, c.delivered, got, c.want)
		}
	}
}
