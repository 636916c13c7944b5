package console_test

import (
	"strings"
	"testing"
)

func TestAPartialSearchIsNotShownAsANo(t *testing.T) {
	s := newSession(t)
	s.pay("invoice 7")
	s.fixture.CatchUp(s.listener)
	s.fixture.Exec(`update tidemark.horizon_cursors set pruned_position = 1`)
	s.open("find?q=" + strings.Repeat("ab", 32))
	s.see("main", "Partial search", "Nothing found so far", "this transaction may exist")
}
