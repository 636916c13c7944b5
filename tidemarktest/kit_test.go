package tidemarktest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/tidemarktest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// doomed notes why a kit fails its test.
type doomed struct {
	testing.TB
	why chan string
}

func (d doomed) Fatal(args ...any) {
	d.why <- fmt.Sprint(args...)
	runtime.Goexit()
}

func (d doomed) Fatalf(format string, args ...any) { d.Fatal(fmt.Sprintf(format, args...)) }

func TestABrokenProjectionFailsTheTestWithItsCause(t *testing.T) {
	for apply, want := range map[string]string{
		`select 1 / (amount - 2) from new_transfers`: "quarantined: projection p: division by zero",
		`select * from nowhere`:                      `relation "nowhere" does not exist`,
		`do $$ begin if exists (select from new_events) then perform from later; end if; end $$`: `stalled: commit: projection p: ERROR: relation "later"`,
	} {
		d := doomed{t, make(chan string, 1)}
		kit := tidemarktest.New(d, pgtest.Pool(t), listener.Stream{Projections: []projection.Projection{projection.SQL("p", projection.AnyOrder, apply, "")}})
		go func() {
			kit.Apply(tidemarktest.Tx{Ops: []tidemarktest.Op{tidemarktest.Payment(tidemarktest.Account("a"), tidemarktest.Native, "2")}})
			d.why <- "it passed"
		}()
		if why := <-d.why; !strings.Contains(why, want) {
			t.Errorf("%s: got %q, want %q", apply, why, want)
		}
	}
}
