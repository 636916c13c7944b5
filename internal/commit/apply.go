package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// application applies or quarantines each of some items that the ledger has not
// applied. They are all new, or all replayed.
type application struct {
	*Transaction
	backfill bool // they come from behind the cursor
	replay   bool // they are in the event ledger already, and each has an entry

	holds   holds
	failed  []*task // quarantined for a cause of their own
	waiting []held
}

type held struct {
	*task
	by *quarantine.Entry
}

func (a *application) run(ctx context.Context, items []*task) (evicted int64, err error) {
	if len(items) == 0 {
		return 0, nil
	}
	if a.holds, err = loadHolds(ctx, a.LockedStream, a.writer.Rules.Scope(), items); err != nil {
		return 0, err
	}
	understood := make([]*task, 0, len(items))
	for _, item := range items {
		if item.Cause.Reason == "" {
			understood = append(understood, item)
		} else {
			a.fail(item, item.Cause)
		}
	}
	if err := a.applyOrQuarantine(ctx, understood); err != nil {
		return 0, err
	}
	if len(a.failed)+len(a.waiting) == 0 {
		return 0, nil
	}
	if err := a.storeQuarantined(ctx); err != nil {
		return 0, err
	}
	return worklist.Evict(ctx, a.LockedStream, a.holds.scope, a.writer.Rules.Limits.Capacity)
}

// applyOrQuarantine applies the items that nothing holds. If they fail together on some
// event's account it takes each half, so one bad event in n costs about
// 2·log₂ n tries.
func (a *application) applyOrQuarantine(ctx context.Context, items []*task) error {
	items = a.withoutHeld(items)
	if len(items) == 0 {
		return nil
	}
	if !a.useSavepoints {
		return a.apply(ctx, items)
	}
	cause, err := a.try(ctx, items)
	switch {
	case err != nil || cause == "":
		return err
	case len(items) == 1:
		a.fail(items[0], quarantine.Cause{Reason: quarantine.ProjectionFailed, Detail: cause})
		return nil
	}
	if err := a.applyOrQuarantine(ctx, items[:len(items)/2]); err != nil {
		return err
	}
	return a.applyOrQuarantine(ctx, items[len(items)/2:])
}

// try applies items under a savepoint. If some event is to blame for a failure,
// it undoes them all and returns the cause.
func (a *application) try(ctx context.Context, items []*task) (cause string, err error) {
	if _, err := a.Exec(ctx, `savepoint attempt`); err != nil {
		return "", err
	}
	before := a.Cursor
	if err = a.apply(ctx, items); err == nil {
		if _, err = a.Exec(ctx, `set constraints all immediate; set constraints all deferred; release attempt`); err != nil {
			err = &projectionError{"a deferred constraint", err}
		}
	}
	failure, inProjection := errors.AsType[*projectionError](err)
	cause, blamed := projection.Blame(err)
	if !inProjection || !blamed {
		return "", err
	}
	if panicked, ok := errors.AsType[*panicError](err); ok && len(items) == 1 && a.writer.OnPanic != nil {
		a.writer.OnPanic(failure.name, panicked.stack)
	}
	a.Cursor = before
	_, err = a.Exec(ctx, `rollback to attempt; release attempt`)
	return failure.name + ": " + cause, err
}

// apply gives the items their places in the feed, their ledger rows, and every projection.
func (a *application) apply(ctx context.Context, items []*task) (err error) {
	defer func() { a.writer.partSize.failed(len(items), err) }()
	a.ResetWatchdog(0)
	rows := make([]store.Row, len(items))
	events := make([]*projection.Event, len(items))
	for i, item := range items {
		rows[i], events[i] = rowOf(&item.Event.Event, ledger.Applied), &item.Event
		a.AppendToFeed(&rows[i])
		item.FeedPosition, item.result = rows[i].FeedPosition, Result{Outcome: ledger.Applied}
	}
	if a.replay {
		err = a.SetStatus(ctx, rows, string(ledger.Applied))
	} else {
		err = a.Insert(ctx, rows)
	}
	if err != nil {
		return err
	}

	late := a.backfill || a.replay && slices.ContainsFunc(items, func(item *task) bool { return item.entry.Backfilled })
	for i := range a.writer.Rules.Projections {
		p := &a.writer.Rules.Projections[i]
		if late && p.Order != projection.AnyOrder {
			err = a.oweRebuild(ctx, p)
		} else {
			err = a.project(ctx, p, events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fail quarantines an item, and makes it hold what comes behind it.
func (a *application) fail(item *task, cause quarantine.Cause) {
	entry := a.newEntry(item, cause)
	if a.replay && item.entry.Reason != quarantine.Held {
		if entry.Attempts++; entry.Attempts >= a.writer.Rules.Limits.MaxAttempts {
			entry.State = quarantine.Exhausted
		}
	}
	a.holds.add(entry)
	a.failed = append(a.failed, item)
}

func (a *application) withoutHeld(items []*task) []*task {
	if len(a.holds.heads) == 0 {
		return items
	}
	var free []*task
	for _, item := range items {
		if by := a.holds.blocker(item); by != nil {
			a.waiting = append(a.waiting, held{item, by})
		} else {
			free = append(free, item)
		}
	}
	return free
}

func (a *application) newEntry(item *task, cause quarantine.Cause) *quarantine.Entry {
	entry := &quarantine.Entry{
		OperationID: item.OperationID, PagingToken: item.PagingToken, Type: item.Type, ContractID: item.Contract(), Key: item.Key(),
		Reason: cause.Reason, Detail: cause.Detail, State: quarantine.Pending, Backfilled: a.backfill,
	}
	if old := item.entry; a.replay {
		entry.Attempts, entry.Backfilled, entry.CreatedAt = old.Attempts, old.Backfilled, old.CreatedAt
	}
	item.FeedPosition, item.result = 0, Result{Outcome: ledger.Quarantined, Entry: entry}
	return entry
}

// storeQuarantined writes the failed first, since the held need their ids.
func (a *application) storeQuarantined(ctx context.Context) error {
	if err := a.storeEntries(ctx, a.failed); err != nil {
		return err
	}
	var newlyHeld []*task
	var evicted []int64
	for _, h := range a.waiting {
		if h.by.State == quarantine.Evicted {
			h.by.State, evicted = quarantine.Pending, append(evicted, h.by.ID)
		}
		if a.replay && h.entry.Reason == quarantine.Held {
			h.result = Result{Outcome: ledger.Quarantined, Entry: h.entry}
			continue
		}
		cause := quarantine.Cause{Reason: quarantine.Held, Detail: fmt.Sprintf("it must wait for operation %s", h.by.OperationID)}
		a.newEntry(h.task, cause).BlockedBy = h.by.ID
		newlyHeld = append(newlyHeld, h.task)
	}
	if err := worklist.Reinstate(ctx, a.DB, evicted); err != nil {
		return err
	}
	return a.storeEntries(ctx, newlyHeld)
}

func (a *application) storeEntries(ctx context.Context, items []*task) error {
	var rows []store.Row
	var superseded []int64
	var entries []*quarantine.Entry
	for _, item := range items {
		entries = append(entries, item.result.Entry)
		if a.replay {
			superseded = append(superseded, item.entry.ID)
		} else {
			rows = append(rows, rowOf(&item.Event.Event, ledger.Quarantined))
		}
	}
	if err := a.Insert(ctx, rows); err != nil {
		return err
	}
	if err := worklist.Resolve(ctx, a.LockedStream, superseded, quarantine.Superseded); err != nil {
		return err
	}
	return worklist.Add(ctx, a.LockedStream, entries)
}
