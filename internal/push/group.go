package push

import (
	"context"
	"errors"
	"sync"

	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/commit"
)

const (
	maxWaiting = 64 << 20 // bytes that may be waiting or being committed
	maxCommit  = 16 << 20 // bytes at which a group takes no more submissions
)

// ErrOverloaded says that too much is already waiting to be committed.
var ErrOverloaded = errors.New("too many events are waiting to be committed; try again shortly")

// GroupCommitter commits whatever has arrived while the last commit was under way, so
// a lone event does not wait, and concurrent senders share one fsync.
type GroupCommitter struct {
	// Commit is called by one goroutine at a time.
	Commit func([]*classify.Item) ([]commit.Result, error)

	mu      sync.Mutex
	waiting []*submission
	size    int
	busy    bool
}

type submission struct {
	items []*classify.Item
	size  int
	done  chan error

	results []commit.Result // set before done is sent to
}

// Submit returns the items' results after they are committed. If it fails, they may or may not have been.
func (g *GroupCommitter) Submit(ctx context.Context, items []*classify.Item) ([]commit.Result, error) {
	s := &submission{items: items, done: make(chan error, 1)}
	for _, item := range items {
		s.size += item.Size()
	}
	if !g.enqueue(s) {
		return nil, ErrOverloaded
	}
	select {
	case err := <-s.done:
		return s.results, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (g *GroupCommitter) enqueue(s *submission) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.size > 0 && g.size+s.size > maxWaiting {
		return false
	}
	g.waiting, g.size = append(g.waiting, s), g.size+s.size
	if !g.busy {
		g.busy = true
		go g.drain()
	}
	return true
}

func (g *GroupCommitter) drain() {
	for group := g.next(nil); len(group) > 0; group = g.next(group) {
		var items []*classify.Item
		for _, s := range group {
			items = append(items, s.items...)
		}
		results, err := g.Commit(items)
		for _, s := range group {
			if err == nil {
				s.results, results = results[:len(s.items)], results[len(s.items):]
			}
			s.done <- err
		}
	}
}

// next stops counting a finished group towards maxWaiting, and takes the next group.
func (g *GroupCommitter) next(finished []*submission) (group []*submission) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range finished {
		g.size -= s.size
	}
	for size := 0; len(g.waiting) > 0 && size < maxCommit; {
		group, size = append(group, g.waiting[0]), size+g.waiting[0].size
		g.waiting[0], g.waiting = nil, g.waiting[1:]
	}
	g.busy = len(group) > 0
	return group
}
