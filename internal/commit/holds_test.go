package commit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// randomTasks returns up to 30 tasks in chain order, with even tokens and a few keys.
func randomTasks(random *rand.Rand) []*task {
	tasks := make([]*task, 1+random.IntN(30))
	for i := range tasks {
		tasks[i] = &task{Item: new(classify.Item)}
		tasks[i].PagingToken, tasks[i].SourceAccount = int64(2*i+2), randomKey(random)
	}
	return tasks
}

func randomKey(random *rand.Rand) string { return fmt.Sprint("G", random.IntN(4)) }

func TestAnEventWaitsForTheFirstEarlierUnresolvedOneOfItsGroup(t *testing.T) {
	var heldCount, freeCount int
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		scope := []worklist.Scope{worklist.NoHolds, worklist.SameKey, worklist.WholeStream}[seed%3]
		a := application{holds: holds{scope, map[string]*quarantine.Entry{}}}

		// Stored entries lie anywhere among the tasks, as in a replay, and some tasks fail in any order.
		var unresolved []*quarantine.Entry
		for _, i := range random.Perm(30)[:random.IntN(4)] {
			entry := &quarantine.Entry{PagingToken: int64(2*i + 1), Key: randomKey(random)}
			a.holds.add(entry)
			unresolved = append(unresolved, entry)
		}
		tasks := randomTasks(random)
		for _, i := range random.Perm(len(tasks))[:random.IntN(min(len(tasks), 3))] {
			a.fail(tasks[i], quarantine.Cause{Reason: quarantine.Undecodable})
			unresolved = append(unresolved, tasks[i].result.Entry)
		}
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return t.result.Entry != nil })
		slices.SortFunc(unresolved, func(a, b *quarantine.Entry) int { return int(a.PagingToken - b.PagingToken) })

		var wantFree []*task
		var wantHeld []heldTask
		for _, task := range tasks {
			first := slices.IndexFunc(unresolved, func(e *quarantine.Entry) bool {
				inGroup := scope == worklist.WholeStream || scope == worklist.SameKey && e.Key == task.SourceAccount
				return inGroup && e.PagingToken < task.PagingToken
			})
			if first < 0 {
				wantFree = append(wantFree, task)
			} else {
				wantHeld = append(wantHeld, heldTask{task, unresolved[first]})
			}
		}
		if free := a.withoutHeld(tasks); !slices.Equal(free, wantFree) || !slices.Equal(a.held, wantHeld) {
			t.Fatalf("seed %d: %d are free and %d held; want %d and %d, each held by the first of its group",
				seed, len(free), len(a.held), len(wantFree), len(wantHeld))
		}
		heldCount, freeCount = heldCount+len(wantHeld), freeCount+len(wantFree)
	}
	if heldCount < 1000 || freeCount < 1000 {
		t.Errorf("the seeds made only %d held and %d free events", heldCount, freeCount)
	}
}

func TestRoundsKeepTheOrderThatAProjectionAsksFor(t *testing.T) {
	for seed := range uint64(200) {
		var events []*projection.Event
		byKey, longest := map[string][]*projection.Event{}, 0
		for _, task := range randomTasks(rand.New(rand.NewPCG(seed, 0))) {
			events = append(events, &task.Event)
			byKey[task.Key()] = append(byKey[task.Key()], &task.Event)
			longest = max(longest, len(byKey[task.Key()]))
		}
		if got := rounds(projection.AnyOrder, events); len(got) != 1 || !slices.Equal(got[0], events) {
			t.Fatalf("seed %d: any order takes %d rounds", seed, len(got))
		}
		strict := rounds(projection.Strict, events)
		if len(strict) != len(events) || !slices.Equal(slices.Concat(strict...), events) {
			t.Fatalf("seed %d: %d events take %d strict rounds, or are out of order", seed, len(events), len(strict))
		}

		perKey := rounds(projection.PerKey, events)
		if len(perKey) != longest || len(slices.Concat(perKey...)) != len(events) {
			t.Fatalf("seed %d: got %d rounds, want %d that hold each event once", seed, len(perKey), longest)
		}
		for n, round := range perKey {
			for _, e := range round {
				if slices.Index(byKey[e.Key()], e) != n {
					t.Fatalf("seed %d: event %d is in round %d", seed, e.PagingToken, n)
				}
			}
		}
	}
}
