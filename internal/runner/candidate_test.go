package runner

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/streams"
)

var errRefused = errors.New("refused")

// newCandidate returns a standby whose last check found ledger 100, with some changes made to it.
func newCandidate(name string, changes ...func(*candidate)) *candidate {
	m := &monitor{log: zerolog.Nop(), stallAfter: time.Minute, readsChain: name != streams.Pushed}
	c := &candidate{
		streamRun:   &streamRun{stream: &stream{Stream: &streams.Stream{Name: name}, monitor: m}},
		eligibility: eligibility{checked: true, tip: 100},
	}
	for _, change := range changes {
		change(c)
	}
	return c
}

func leading(c *candidate)    { c.stop, c.monitor.current = func() {}, Report{State: Live, Tip: 90} }
func stalled(c *candidate)    { c.monitor.Fault(errRefused, true) }
func unchecked(c *candidate)  { c.checked = false }
func refusing(c *candidate)   { c.refusal = errRefused }
func superseded(c *candidate) { c.refusal = fmt.Errorf("stream: %w", commit.ErrSuperseded) }
func retryDue(c *candidate)   { c.retryAt = time.Now().Add(-time.Second) }

func halted(c *candidate) {
	c.halt, c.retryAt = errors.New(c.Name), time.Now().Add(time.Hour)
	c.monitor.halt(c.halt)
}

func TestWhatACandidateBids(t *testing.T) {
	for name, tc := range map[string]struct {
		*candidate
		tip              uint32
		stalled, reports bool
	}{
		"a standby offers the tip that it found": {newCandidate("a"), 100, false, false},
		"one that would refuse offers none":      {newCandidate("a", refusing), 0, false, false},
		"the pushed stream needs none":           {newCandidate(streams.Pushed), 0, false, false},
		"a leader offers the tip that it reads":  {newCandidate("a", leading), 90, false, true},
		"a stall waits for a fresh check":        {newCandidate("a", leading, stalled, unchecked), 90, false, true},
		"and then offers what that found":        {newCandidate("a", leading, stalled), 100, true, true},
	} {
		bid := tc.leaseBid()
		if bid.Tip != tc.tip || bid.Stalled != tc.stalled || (bid.Report != nil) != tc.reports ||
			bid.Pushed != (tc.Name == streams.Pushed) {
			t.Errorf("%s: got %+v", name, bid)
		}
	}
}

func TestWhoMayLead(t *testing.T) {
	for name, tc := range map[string]struct {
		*candidate
		want bool
	}{
		"a standby": {newCandidate("a"), true},
		"one that would refuse, so that it can say why": {newCandidate("a", refusing), true},
		"one that is superseded":                        {newCandidate("a", superseded), false},
		"one that has just halted":                      {newCandidate("a", halted), false},
		"one that halted a while ago":                   {newCandidate("a", halted, retryDue), true},
	} {
		if tc.mayLead() != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}

func TestARunEndsWhenEveryStreamThatReadsTheChainHasHalted(t *testing.T) {
	const goesOn = "<nil>"
	a, b, pushed := newCandidate("a", halted), newCandidate("b", halted), newCandidate(streams.Pushed)
	for name, tc := range map[string]struct {
		candidates []*candidate
		want       string
	}{
		"all have halted":                {[]*candidate{a, b}, "a\nb"},
		"one has not":                    {[]*candidate{a, newCandidate("b")}, goesOn},
		"one has got going again":        {[]*candidate{a, newCandidate("b", halted, leading)}, goesOn},
		"only the pushed stream is left": {[]*candidate{a, pushed}, "a"},
		"the pushed stream runs alone":   {[]*candidate{pushed}, goesOn},
		"it has halted, alone":           {[]*candidate{newCandidate(streams.Pushed, halted)}, streams.Pushed},
	} {
		if got := fmt.Sprint(nothingLeft(tc.candidates)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
