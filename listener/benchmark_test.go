package listener_test

import (
	"testing"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/listener"
)

// BenchmarkCatchUp is for profiling the library. Published figures come from `make bench`.
func BenchmarkCatchUp(b *testing.B) {
	bed := testbed.On(b, pgtest.URL(b), simulator.ChainOptions{Seed: 1, Shape: simulator.Mainnet})
	bed.Chain.Grow(250)
	for b.Loop() {
		bed.Exec(`drop schema if exists tidemark cascade`)
		bed.CatchUp(bed.Listener(func(c *listener.Config) { c.Logger = zerolog.Nop() }))
	}
	b.ReportMetric(float64(b.N*bed.Chain.Count())/b.Elapsed().Seconds(), "operations/s")
}
