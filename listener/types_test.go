package listener_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func TestAFilterIsReadFromJSON(t *testing.T) {
	const text = `{"types":["payment"],"assets":["native"],"contracts":["C"],"watched_accounts":true}`
	var filter listener.Filter
	require.NoError(t, json.Unmarshal([]byte(text), &filter))
	again, err := json.Marshal(filter)
	require.NoError(t, err)
	require.JSONEq(t, text, string(again))
}

func TestAStatusHasEmptyListsAndAnUnknownStreamItsOwnError(t *testing.T) {
	b := newFixture(t, 1)
	l := b.Listener()
	b.CatchUp(l)
	status, err := json.Marshal(streamStatus(b, l))
	b.Must(err)
	require.Contains(t, string(status), `"gaps":[],"readers":[],"narrowings":[]`)
	require.ErrorIs(t, l.RetireStream(t.Context(), "unknown", byTester), ledger.ErrNoStream)
}
