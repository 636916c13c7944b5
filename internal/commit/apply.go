package commit

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// application applies or quarantines each of a batch of tasks. Their events are all new, or all replayed.
type application struct {
	*Transaction
	backfill bool // they come from behind the cursor
	replay   bool // they are in the event ledger already, and each has an entry

	holds  holds
	failed []*task    // quarantined for a cause of their own
	held   []heldTask // quarantined only because an earlier event is unresolved
}

type heldTask struct {
	*task
	by *quarantine.Entry // the entry that it waits for
}

// run gives each task its result. It returns how many entries the new ones pushed off the quarantine's work list.
func (a *application) run(ctx context.Context, tasks []*task) (evicted int64, err error) {
	if len(tasks) == 0 {
		return 0, nil
	}
	if a.holds, err = loadHolds(ctx, a.LockedStream, a.writer.Rules.Scope(), tasks); err != nil {
		return 0, err
	}
	applicable := make([]*task, 0, len(tasks))
	for _, task := range tasks {
		if task.Cause.Reason == "" {
			applicable = append(applicable, task)
		} else {
			a.fail(task, task.Cause)
		}
	}
	if err := a.applyOrQuarantine(ctx, applicable); err != nil {
		return 0, err
	}
	if len(a.failed)+len(a.held) == 0 {
		return 0, nil
	}
	if err := a.storeQuarantined(ctx); err != nil {
		return 0, err
	}
	return worklist.Evict(ctx, a.LockedStream, a.holds.scope, a.writer.Rules.Limits.Capacity)
}

// applyOrQuarantine applies the tasks that nothing holds. When it is isolating failures and some event makes the batch
// fail, it tries each half in turn, and quarantines an event that fails alone. So one bad event in n costs about
// 2·log₂ n tries.
func (a *application) applyOrQuarantine(ctx context.Context, tasks []*task) error {
	tasks = a.withoutHeld(tasks)
	if len(tasks) == 0 {
		return nil
	}
	if !a.isolateFailures {
		return a.apply(ctx, tasks)
	}
	cause, err := a.tryUnderSavepoint(ctx, tasks)
	switch {
	case err != nil || cause == "":
		return err
	case len(tasks) == 1:
		a.fail(tasks[0], quarantine.Cause{Reason: quarantine.ProjectionFailed, Detail: cause})
		return nil
	}
	if err := a.applyOrQuarantine(ctx, tasks[:len(tasks)/2]); err != nil {
		return err
	}
	return a.applyOrQuarantine(ctx, tasks[len(tasks)/2:])
}

// tryUnderSavepoint applies tasks and checks deferred constraints. If a projection fails because of some event, it
// undoes them all and returns the cause. Any other failure is returned as an error.
func (a *application) tryUnderSavepoint(ctx context.Context, tasks []*task) (cause string, err error) {
	const checkAndRelease = `set constraints all immediate; set constraints all deferred; release attempt`
	if _, err := a.Exec(ctx, `savepoint attempt`); err != nil {
		return "", err
	}
	before := a.Cursor
	err = a.apply(ctx, tasks)
	if err == nil {
		if _, err = a.Exec(ctx, checkAndRelease); err != nil {
			err = &projectionError{"a deferred constraint", err}
		}
	}
	failure, inProjection := errors.AsType[*projectionError](err)
	cause, blamed := projection.Blame(err)
	if !inProjection || !blamed {
		return "", err
	}
	if panicked, ok := errors.AsType[*panicError](err); ok && len(tasks) == 1 && a.writer.OnPanic != nil {
		a.writer.OnPanic(failure.name, panicked.stack)
	}
	a.Cursor = before
	_, err = a.Exec(ctx, `rollback to attempt; release attempt`)
	return failure.name + ": " + cause, err
}

// apply appends the tasks' events to the feed, stores them as applied, and runs every projection on them.
func (a *application) apply(ctx context.Context, tasks []*task) (err error) {
	defer func() { a.writer.batchLimit.shrinkIfTimedOut(len(tasks), err) }()
	a.ResetWatchdog(0)
	rows := make([]store.Row, len(tasks))
	events := make([]*projection.Event, len(tasks))
	for i, task := range tasks {
		rows[i], events[i] = rowOf(&task.Event.Event, ledger.Applied), &task.Event
		a.AppendToFeed(&rows[i])
		task.FeedPosition, task.result = rows[i].FeedPosition, Result{Outcome: ledger.Applied}
	}
	if a.replay {
		err = a.SetStatus(ctx, rows, string(ledger.Applied))
	} else {
		err = a.Insert(ctx, rows)
	}
	if err != nil {
		return err
	}

	// A backfilled event comes too late for a projection that depends on order, so that must be rebuilt.
	late := a.backfill || a.replay && slices.ContainsFunc(tasks, func(t *task) bool { return t.entry.Backfilled })
	for i := range a.writer.Rules.Projections {
		p := &a.writer.Rules.Projections[i]
		if late && p.Order != projection.AnyOrder {
			err = a.markForRebuild(ctx, p)
		} else {
			err = a.project(ctx, p, events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fail quarantines a task for a cause of its own. If a projection is ordered, later events with its key then wait. A
// replay that fails counts as an attempt, unless the event had only been held, and the last attempt exhausts the entry.
func (a *application) fail(task *task, cause quarantine.Cause) {
	entry := a.newEntry(task, cause)
	if a.replay && task.entry.Reason != quarantine.Held {
		entry.Attempts++
		if entry.Attempts >= a.writer.Rules.Limits.MaxAttempts {
			entry.State = quarantine.Exhausted
		}
	}
	a.holds.add(entry)
	a.failed = append(a.failed, task)
}

// withoutHeld sets aside the tasks that must wait for an earlier event, and returns the rest.
func (a *application) withoutHeld(tasks []*task) []*task {
	if len(a.holds.heads) == 0 {
		return tasks
	}
	var free []*task
	for _, task := range tasks {
		if by := a.holds.blocker(task); by != nil {
			a.held = append(a.held, heldTask{task, by})
		} else {
			free = append(free, task)
		}
	}
	return free
}

// newEntry makes a task's quarantine entry, and sets its result. The entry has no id until it is stored.
func (a *application) newEntry(task *task, cause quarantine.Cause) *quarantine.Entry {
	entry := &quarantine.Entry{
		OperationID: task.OperationID, PagingToken: task.PagingToken, Type: task.Type,
		ContractID: task.Contract(), Key: task.Key(),
		Reason: cause.Reason, Detail: cause.Detail, State: quarantine.Pending, Backfilled: a.backfill,
	}
	if old := task.entry; a.replay {
		entry.Attempts, entry.Backfilled, entry.CreatedAt = old.Attempts, old.Backfilled, old.CreatedAt
	}
	task.FeedPosition, task.result = 0, Result{Outcome: ledger.Quarantined, Entry: entry}
	return entry
}

// storeQuarantined stores the entries of the failed tasks, and then those of the held ones, which refer to the former
// by id. An evicted entry that now holds another goes back on the work list.
func (a *application) storeQuarantined(ctx context.Context) error {
	if err := a.storeEntries(ctx, a.failed); err != nil {
		return err
	}
	var newlyHeld []*task
	var evicted []int64
	for _, h := range a.held {
		if h.by.State == quarantine.Evicted {
			h.by.State, evicted = quarantine.Pending, append(evicted, h.by.ID)
		}
		if a.replay && h.entry.Reason == quarantine.Held { // it is still held, and keeps its entry
			h.result = Result{Outcome: ledger.Quarantined, Entry: h.entry}
			continue
		}
		cause := quarantine.Cause{Reason: quarantine.Held, Detail: "it must wait for operation " + h.by.OperationID}
		a.newEntry(h.task, cause).BlockedBy = h.by.ID
		newlyHeld = append(newlyHeld, h.task)
	}
	if err := worklist.Reinstate(ctx, a.DB, evicted); err != nil {
		return err
	}
	return a.storeEntries(ctx, newlyHeld)
}

// storeEntries stores the tasks' new entries. A new event also gets its row, and a replayed one's old entry is closed.
func (a *application) storeEntries(ctx context.Context, tasks []*task) error {
	var rows []store.Row
	var superseded []int64
	var entries []*quarantine.Entry
	for _, task := range tasks {
		entries = append(entries, task.result.Entry)
		if a.replay {
			superseded = append(superseded, task.entry.ID)
		} else {
			rows = append(rows, rowOf(&task.Event.Event, ledger.Quarantined))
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
