package simulation

import (
	"flag"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/testbed"
)

var (
	seeds   = flag.Uint64("seeds", 0, "how many seeds to run (default 21, or 1 with -seed)")
	seed    = flag.Uint64("seed", 0, "the first seed to run (default 1)")
	workers = flag.Int("workers", 7, "how many seeds run at once; each takes up to 13 connections")
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestSimulation(t *testing.T) {
	first, count := max(*seed, 1), *seeds
	if count == 0 {
		if count = 21; *seed != 0 {
			count = 1
		}
	}
	// Seeds mostly wait, so more run at once than t.Parallel would allow.
	var running errgroup.Group
	running.SetLimit(*workers)
	for n := first; n < first+count; n++ {
		running.Go(func() error {
			t.Run(fmt.Sprint("seed=", n), func(t *testing.T) {
				w := newWorld(t, plan(n))
				if err := w.run(); err != nil {
					t.Fatalf("%v\n\nrepeat with -seed %d\n%s\n%s", err, n, w.scenario, w.log.tail())
				}
				if count == 1 {
					t.Logf("%s\n%s", w.scenario, w.log.tail())
				}
				t.Log(w.oracle.summary())
			})
			return nil
		})
	}
	_ = running.Wait() // failures are the subtests'
}

func TestASeedAlwaysGivesTheSameScenario(t *testing.T) {
	seen := map[string]bool{}
	for n := range uint64(50) {
		text := plan(n).String()
		if again := plan(n).String(); again != text {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", n, text, again)
		}
		if seen[text] {
			t.Fatalf("seed %d repeats an earlier scenario", n)
		}
		seen[text] = true
	}
}
