package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestTheRowCheckRefusesAWrongResult(t *testing.T) {
	const last = ` where operation_id::bigint = (select max(operation_id::bigint) from `
	for _, c := range []struct{ name, spoil, blamed string }{
		{"a lost event", `delete from tidemark.horizon_events where feed_position = 7`, "horizon_events"},
		{"an altered payload",
			`update tidemark.horizon_events set payload = '{}' where feed_position = 7`, "horizon_events"},
		{"a gap in the feed",
			`update tidemark.horizon_events set feed_position = 0 where feed_position = 7`, "the feed"},
		{"a wrong amount",
			`update tidemark.transfers set amount = amount + 0.0000001` + last + `tidemark.transfers)`, "transfers"},
		{"lost memos", `update tidemark.transfers set memo = null, memo_bytes = null`, "transfers"},
		{"a lost last call",
			`delete from tidemark.contract_calls` + last + `tidemark.contract_calls)`, "contract_calls"},
		{"a call too many",
			`insert into tidemark.contract_calls
			values ('default', '999999999999999', '', '', 1, '[]', '', '', now())`, "contract_calls"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := testbed.New(t)
			f.Chain.Grow(30)
			f.CatchUp(f.Listener())
			db := &database{ctx: t.Context(), pool: f.Pool}
			checkRows := func() { db.requireRows(slices.Values(f.Chain.Operations()), tidemarkTables...) }
			f.Must(attempt(checkRows))

			f.Exec(c.spoil)
			if err := attempt(checkRows); err == nil || !strings.HasPrefix(err.Error(), c.blamed+" differs") {
				t.Errorf("got %v, want a complaint about %s", err, c.blamed)
			}
		})
	}
}
