package commit

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/quarantine"
)

// holds decides which of a batch's events must wait. A projection that depends on order must not see an event before an
// earlier one of its group, so an unresolved event holds all the later ones. [worklist.Scope] says what a group is.
type holds struct {
	scope worklist.Scope
	heads map[string]*quarantine.Entry // the first unresolved entry of each group
}

// loadHolds reads the heads of the tasks' groups. It leaves out the entries that are being replayed, which hold others
// only if they fail again.
func loadHolds(ctx context.Context, locked *store.LockedStream, scope worklist.Scope, tasks []*task) (holds, error) {
	h := holds{scope, map[string]*quarantine.Entry{}}
	if scope == worklist.NoHolds {
		return h, nil
	}
	keys := map[string]bool{}
	var replayed []int64
	for _, task := range tasks {
		keys[task.Key()] = true
		if task.entry != nil {
			replayed = append(replayed, task.entry.ID)
		}
	}
	stream := locked.Cursor.Stream
	heads, err := worklist.Heads(ctx, locked.DB, stream, scope, slices.Collect(maps.Keys(keys)), replayed)
	for i := range heads {
		h.add(&heads[i])
	}
	return h, err
}

// add notes an unresolved entry.
func (h holds) add(entry *quarantine.Entry) {
	group := h.scope.Group(entry.Key)
	if head := h.heads[group]; h.scope != worklist.NoHolds && (head == nil || entry.PagingToken < head.PagingToken) {
		h.heads[group] = entry
	}
}

// blocker returns the entry that a task must wait for, or nil.
func (h holds) blocker(task *task) *quarantine.Entry {
	if head := h.heads[h.scope.Group(task.Key())]; head != nil && head.PagingToken < task.PagingToken {
		return head
	}
	return nil
}
