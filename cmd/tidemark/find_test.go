package main

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
)

func TestFindSaysNoOnlyWhenItKnows(t *testing.T) {
	b := newFixture(t, 3)
	b.CatchUp(b.Listener())
	hash := strings.Repeat("ab", 32)
	run(b, 0, "find "+hash, "No stream has recorded this transaction.")

	b.Exec(`update tidemark.horizon_cursors set pruned_position = 1`)
	run(b, 0, "find "+hash, "this transaction may exist", "older events have been pruned")
	run(b, 0, "find --json "+hash, `"complete"`, "false")

	address := simulator.Account("alice")
	run(b, 2, "find "+address[:55]+"1", "checksum is wrong")
}
