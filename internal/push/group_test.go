package push_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/push"
)

// gate is a gatherer whose commits each end when the test gives them a result.
type gate struct {
	push.GroupCommitter
	results chan error
	commits []int
}

func newGate() *gate {
	g := &gate{results: make(chan error)}
	g.Commit = func(items []*classify.Item) ([]commit.Result, error) {
		g.commits = append(g.commits, len(items))
		return make([]commit.Result, len(items)), <-g.results
	}
	return g
}

func (g *gate) submit(ctx context.Context, size int) chan error {
	item, answer := new(classify.Item), make(chan error, 1)
	item.Payload = make([]byte, size)
	go func() {
		_, err := g.Submit(ctx, []*classify.Item{item})
		answer <- err
	}()
	synctest.Wait()
	return answer
}

func TestThoseWhoArriveDuringACommitShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, failure := newGate(), errors.New("the database is down")
		impatient, leave := context.WithCancel(t.Context())
		first, second := g.submit(t.Context(), 1), g.submit(t.Context(), 1)
		leaver, third := g.submit(impatient, 1), g.submit(t.Context(), 1)
		if leave(); !errors.Is(<-leaver, context.Canceled) || len(first) > 0 {
			t.Error("a sender that left still waits, or another was answered before its commit")
		}
		g.results <- nil
		g.results <- failure
		if <-first != nil || !errors.Is(<-second, failure) || !errors.Is(<-third, failure) ||
			!slices.Equal(g.commits, []int{1, 3}) {
			t.Errorf("the commits had %v items, or a sender got another's result", g.commits)
		}
	})
}

func TestTheGroupCommitterRefusesWhatItHasNoRoomFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const large = 40 << 20
		g := newGate()
		for range 2 { // the room comes back
			taken := g.submit(t.Context(), large)
			if err := <-g.submit(t.Context(), large); !errors.Is(err, push.ErrOverloaded) {
				t.Errorf("got %v", err)
			}
			if g.results <- nil; <-taken != nil {
				t.Error("what was taken was not committed")
			}
			synctest.Wait()
		}
	})
}
