package runner

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/source"
)

func TestAStreamThatStaysFarBehindTheClockIsUnready(t *testing.T) {
	const second, minute = time.Second, time.Minute
	// In a phase, ledgers that closed 5 s apart are committed at a steady pace.
	type phase struct {
		every, lasting time.Duration
		ready          bool // at its end
	}
	for name, c := range map[string]struct {
		behind time.Duration
		phases []phase
	}{
		"losing": {3 * time.Hour, []phase{
			{10 * second, 110 * second, true}, {10 * second, 30 * second, false},
		}},
		"level":          {6 * minute, []phase{{5 * second, 3 * minute, false}}},
		"level and near": {4 * minute, []phase{{5 * second, 10 * minute, true}}},
		"gaining":        {24 * time.Hour, []phase{{4 * second, 10 * minute, true}}},
		"falling behind": {0, []phase{{10 * second, 9 * minute, true}, {10 * second, 2 * minute, false}}},
		"gaining again":  {time.Hour, []phase{{10 * second, 3 * minute, false}, {second / 10, 5 * second, true}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &monitor{stallAfter: 30 * second, readsChain: true}
				m.begin()
				m.takeOver()
				at := chain.Bookmark{Ledger: 1, LedgerClosedAt: time.Now().Add(-c.behind)}
				m.readFrom(at, chain.Forever)
				for i, p := range c.phases {
					for range p.lasting / p.every {
						time.Sleep(p.every)
						at.Ledger, at.LedgerClosedAt = at.Ledger+1, at.LedgerClosedAt.Add(5*second)
						m.committed(source.Chunk{To: at}, nil, 0)
					}
					r := m.report()
					if r.State.Ready() != p.ready || strings.Contains(r.Problem, "behind the clock") == p.ready {
						t.Errorf("after phase %d the stream is %s: %s", i, r.State, r.Problem)
					}
				}
			})
		})
	}
}
