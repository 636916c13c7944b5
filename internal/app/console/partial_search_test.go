package console_test

import (
	"strings"
	"testing"
)

func TestAPartialSearchIsNotShownAsANo(t *testing.T) {
	d := newDesk(t)
	d.pay("invoice 7")
	d.bed.CatchUp(d.listener)
	d.bed.Exec(`update tidemark.horizon_cursors set pruned_position = 1`)
	d.open("find?q=" + strings.Repeat("ab", 32))
	d.see("main", "Partial search", "Nothing found so far", "this transaction may exist")
}
