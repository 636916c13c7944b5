package commit

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/quarantine"
)

// holds knows the first unresolved event of each key in a batch.
type holds struct {
	scope worklist.Scope
	heads map[string]*quarantine.Entry
}

func loadHolds(ctx context.Context, locked *store.LockedStream, scope worklist.Scope, items []*task) (holds, error) {
	h := holds{scope, map[string]*quarantine.Entry{}}
	if scope == worklist.NoHolds {
		return h, nil
	}
	keys := map[string]bool{}
	var replayed []int64
	for _, item := range items {
		keys[item.Key()] = true
		if item.entry != nil {
			replayed = append(replayed, item.entry.ID)
		}
	}
	heads, err := worklist.Heads(ctx, locked.DB, locked.Cursor.Stream, scope, slices.Collect(maps.Keys(keys)), replayed)
	for i := range heads {
		h.add(&heads[i])
	}
	return h, err
}

func (h holds) add(entry *quarantine.Entry) {
	group := h.scope.Group(entry.Key)
	if head := h.heads[group]; h.scope != worklist.NoHolds && (head == nil || entry.PagingToken < head.PagingToken) {
		h.heads[group] = entry
	}
}

// blocker returns the entry that an item must wait for, or nil.
func (h holds) blocker(item *task) *quarantine.Entry {
	if head := h.heads[h.scope.Group(item.Key())]; head != nil && head.PagingToken < item.PagingToken {
		return head
	}
	return nil
}
