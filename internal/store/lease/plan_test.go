package lease

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// clusterOf gives each living process the same bid for every stream. Leaders
// has one letter a stream: its holder, or a dash for none.
func clusterOf(leaders string, bids map[string]Bid) cluster {
	c := cluster{map[string]replica{}, map[string]leadership{}}
	for holder := range bids {
		c.replicas[holder] = replica{bids: map[string]Bid{}}
	}
	for i, leader := range leaders {
		c.leaders[fmt.Sprint(i)] = leadership{holder: strings.Trim(string(leader), "-")}
		for holder, bid := range bids {
			c.replicas[holder].bids[fmt.Sprint(i)] = bid
		}
	}
	return c
}

// play makes a process's moves, and returns how many there were.
func (c cluster) play(me string, inGrace bool) int {
	moves := c.plan(me, inGrace)
	for _, m := range moves {
		c.leaders[m.stream] = leadership{holder: m.to}
	}
	return len(moves)
}

func (c cluster) String() (leaders string) {
	for i := range len(c.leaders) {
		leaders += (c.leaders[fmt.Sprint(i)].holder + "-")[:1]
	}
	return leaders
}

func TestPlan(t *testing.T) {
	well, blind := Bid{Tip: 100}, Bid{}
	pushed, stalled := Bid{Pushed: true}, Bid{Stalled: true}
	newer, newerBehind := Bid{Tip: 100, Definition: "new"}, Bid{Tip: 5, Definition: "new"}
	for name, c := range map[string]struct {
		before, after string
		a, b          Bid
		inGrace       bool
	}{
		"it takes what has no living leader":                   {"-xb", "aab", well, well, false},
		"back from an outage, it waits for a lapsed leader":    {"-xb", "axb", well, well, true},
		"it takes a stream though nobody reaches Horizon":      {"-", "a", blind, blind, false},
		"it leaves a stream to one that reaches Horizon":       {"-", "-", blind, well, false},
		"it shares its load":                                   {"aaaaa", "bbaaa", well, well, false},
		"not with one that cannot reach Horizon":               {"aaaa", "aaaa", well, blind, false},
		"not with one whose Horizon is far behind":             {"aaaa", "aaaa", well, Bid{Tip: 50}, false},
		"not with another definition":                          {"aaaa", "aaaa", well, newer, false},
		"the pushed stream is no load":                         {"aa", "aa", pushed, pushed, false},
		"stalled, it gives all to one that reaches Horizon":    {"aabb", "bbbb", stalled, newerBehind, false},
		"stalled, it gives all to one whose Horizon is ahead":  {"a", "b", Bid{Stalled: true, Tip: 50}, well, false},
		"stalled for another cause, it keeps what it is at":    {"a", "a", Bid{Stalled: true, Tip: 99}, well, false},
		"stalled, it keeps what nobody could do better with":   {"a", "a", stalled, blind, false},
		"it never takes from a living leader, however stalled": {"b", "b", well, stalled, false},
	} {
		cluster := clusterOf(c.before, map[string]Bid{"a": c.a, "b": c.b})
		if cluster.play("a", c.inGrace); cluster.String() != c.after {
			t.Errorf("%s: got %s, want %s", name, cluster, c.after)
		}
	}
}

func TestAnyClusterSettlesWithEveryStreamOnAnAbleReplica(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		holders := []string{"a", "b", "c", "d"}[:1+random.IntN(4)]
		bids, best := map[string]Bid{}, uint32(0)
		for _, holder := range holders {
			tip := []uint32{0, 10, 100, 103}[random.IntN(4)]
			bids[holder], best = Bid{Tip: tip, Stalled: tip < 100}, max(best, tip)
		}
		var leaders []byte
		for range 1 + random.IntN(9) {
			leaders = append(leaders, "-abcdx"[random.IntN(6)])
		}
		c := clusterOf(string(leaders), bids)
		for round, moves := 0, 1; moves > 0; round++ {
			if round == 10 {
				t.Fatalf("seed %d: %s with %v never settles", seed, leaders, bids)
			}
			moves = 0
			for _, i := range random.Perm(len(holders)) {
				moves += c.play(holders[i], false)
			}
		}
		for stream, row := range c.leaders {
			if tip := bids[row.holder].Tip; !slices.Contains(holders, row.holder) || tip+tipSlack < best ||
				tip == 0 && best > 0 {
				t.Fatalf("seed %d: stream %s ends with %q of %v", seed, stream, row.holder, bids)
			}
		}
	}
}
