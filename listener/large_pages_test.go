package listener_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

func TestALargePageInALaterRangeIsReadInItsTurn(t *testing.T) {
	b := newFixture(t, 0)
	payments := simulator.Tx{Ops: slices.Repeat([]simulator.Op{simulator.Payment(bob, simulator.Native, "1")}, 100)}
	b.Chain.Close(slices.Repeat([]simulator.Tx{payments}, 20)...) // a range of its own
	for _, op := range b.Chain.Close(payments).Operations[1:9] {
		b.Horizon.Tamper(op.ID, "padding", `"`+strings.Repeat("a", 500_000)+`"`)
	}
	b.CatchUp(b.Listener())
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}
