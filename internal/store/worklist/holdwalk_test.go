package worklist

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/quarantine"
)

func TestAHoldWalkFreesExactlyWhatNoEarlierEntryHolds(t *testing.T) {
	var freed, reinstated int
	for seed := range uint64(900) {
		random := rand.New(rand.NewPCG(seed, 0))
		scope := []Scope{NoHolds, SameKey, WholeStream}[seed%3]
		entries := make([]quarantine.Entry, 1+random.IntN(30))
		for i := range entries {
			e := &entries[i]
			e.ID, e.Key = int64(i+1), fmt.Sprint(random.IntN(4))
			e.Reason, e.State = quarantine.Held, quarantine.Pending
			if random.IntN(5) == 0 {
				e.Reason = quarantine.ProjectionFailed
			}
			if random.IntN(2) == 0 {
				e.State = quarantine.Evicted
			}
		}

		var wantFree, wantReinstated []int64
		for i, e := range entries {
			first := slices.IndexFunc(entries[:i], func(earlier quarantine.Entry) bool {
				inGroup := scope == WholeStream || scope == SameKey && earlier.Key == e.Key
				return inGroup && earlier.Reason != quarantine.Held
			})
			switch {
			case e.Reason != quarantine.Held:
			case first < 0:
				wantFree = append(wantFree, e.ID)
			case entries[first].State == quarantine.Evicted && !slices.Contains(wantReinstated, entries[first].ID):
				wantReinstated = append(wantReinstated, entries[first].ID)
			}
		}

		var gotFree, gotReinstated []int64
		walk := HoldWalk{Scope: scope}
		for page := range slices.Chunk(entries, 1+random.IntN(8)) {
			free, reinstate, restIsHeld := walk.examine(page)
			gotFree, gotReinstated = append(gotFree, IDs(free)...), append(gotReinstated, reinstate...)
			if restIsHeld {
				break
			}
		}
		if !slices.Equal(gotFree, wantFree) || !slices.Equal(gotReinstated, wantReinstated) {
			t.Fatalf("seed %d: it frees %v and reinstates %v; want %v and %v",
				seed, gotFree, gotReinstated, wantFree, wantReinstated)
		}
		freed, reinstated = freed+len(gotFree), reinstated+len(gotReinstated)
	}
	if freed < 1000 || reinstated < 100 {
		t.Errorf("the seeds freed only %d entries and reinstated %d", freed, reinstated)
	}
}

func TestAnEntryThatFailsOnReleaseHoldsItsGroup(t *testing.T) {
	held := func(id int64, key string) quarantine.Entry {
		return quarantine.Entry{ID: id, Key: key, Reason: quarantine.Held}
	}
	walk := HoldWalk{Scope: SameKey}
	walk.Block(held(1, "a"))
	free, _, _ := walk.examine([]quarantine.Entry{held(2, "a"), held(3, "b")})
	if !slices.Equal(IDs(free), []int64{3}) {
		t.Errorf("it frees %v, want only 3", IDs(free))
	}
}
