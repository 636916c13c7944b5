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
	fixture := testbed.On(b, pgtest.URL(b), simulator.ChainOptions{Seed: 1, Shape: simulator.Mainnet})
	fixture.Chain.Grow(250)
	for b.Loop() {
		fixture.Exec(`drop schema if exists tidemark cascade`)
		fixture.CatchUp(fixture.Listener(func(c *listener.Config) { c.Logger = zerolog.Nop() }))
	}
	b.ReportMetric(float64(b.N*fixture.Chain.Count())/b.Elapsed().Seconds(), "operations/s")
}
