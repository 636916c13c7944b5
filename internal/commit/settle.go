package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// settlement applies or quarantines each of some items that the ledger has not
// applied. They are all new, or all replayed.
type settlement struct {
	*Transaction
	backfill bool

	holds   holds
	failed  []*Item // quarantined for a cause of their own
	waiting []held
}

type held struct {
	*Item
	by *quarantine.Entry
}

func (s *settlement) run(ctx context.Context, items []*Item) (evicted int64, err error) {
	if len(items) == 0 {
		return 0, nil
	}
	if s.holds, err = loadHolds(ctx, s.Batch, s.writer.Rules.Scope(), items); err != nil {
		return 0, err
	}
	understood := make([]*Item, 0, len(items))
	for _, item := range items {
		if item.Cause.Reason == "" {
			understood = append(understood, item)
		} else {
			s.fail(item, item.Cause)
		}
	}
	if err := s.settle(ctx, understood); err != nil {
		return 0, err
	}
	if len(s.failed)+len(s.waiting) == 0 {
		return 0, nil
	}
	if err := s.storeQuarantined(ctx); err != nil {
		return 0, err
	}
	return quarantine.Evict(ctx, s.Batch, s.holds.scope, s.writer.Rules.Limits.Capacity)
}

// settle applies the items that nothing holds. If they fail together on some
// event's account it settles each half, so one bad event in n costs about
// 2·log₂ n tries.
func (s *settlement) settle(ctx context.Context, items []*Item) error {
	items = s.withoutHeld(items)
	if len(items) == 0 {
		return nil
	}
	if !s.careful {
		return s.apply(ctx, items)
	}
	cause, err := s.try(ctx, items)
	switch {
	case err != nil || cause == "":
		return err
	case len(items) == 1:
		s.fail(items[0], quarantine.Cause{Reason: quarantine.ProjectionFailed, Detail: cause})
		return nil
	}
	if err := s.settle(ctx, items[:len(items)/2]); err != nil {
		return err
	}
	return s.settle(ctx, items[len(items)/2:])
}

// try applies items under a savepoint. If some event is to blame for a failure,
// it undoes them all and returns the cause.
func (s *settlement) try(ctx context.Context, items []*Item) (cause string, err error) {
	if _, err := s.Exec(ctx, `savepoint settle`); err != nil {
		return "", err
	}
	before := s.Cursor
	if err = s.apply(ctx, items); err == nil {
		if _, err = s.Exec(ctx, `set constraints all immediate; set constraints all deferred; release settle`); err != nil {
			err = &projectionError{"a deferred constraint", err}
		}
	}
	failure, inProjection := errors.AsType[*projectionError](err)
	cause, blamed := projection.Blame(err)
	if !inProjection || !blamed {
		return "", err
	}
	if rejected, ok := errors.AsType[*projection.RejectedError](err); ok && rejected.Stack != nil && len(items) == 1 && s.writer.OnPanic != nil {
		s.writer.OnPanic(failure.name, rejected.Stack)
	}
	s.Cursor = before
	_, err = s.Exec(ctx, `rollback to settle; release settle`)
	return failure.name + ": " + cause, err
}

// apply gives the items their places in the feed, their ledger rows, and every projection.
func (s *settlement) apply(ctx context.Context, items []*Item) (err error) {
	defer func() { s.writer.partSize.failed(len(items), err) }()
	s.Alive(0)
	rows := make([]ledger.Row, len(items))
	events := make([]*projection.Event, len(items))
	for i, item := range items {
		rows[i], events[i] = s.Append(&item.Event.Event), &item.Event
		item.FeedPosition, item.Result = rows[i].FeedPosition, Result{Outcome: ledger.Applied}
	}
	if items[0].entry == nil {
		err = s.Insert(ctx, rows)
	} else {
		err = s.Restate(ctx, rows, ledger.Applied)
	}
	if err != nil {
		return err
	}

	late := s.backfill || slices.ContainsFunc(items, func(item *Item) bool { return item.entry != nil && item.entry.Backfilled })
	for i := range s.writer.Rules.Projections {
		p := &s.writer.Rules.Projections[i]
		if late && p.Order != projection.AnyOrder {
			err = s.oweRebuild(ctx, p)
		} else {
			err = s.Project(ctx, p, events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fail quarantines an item, and makes it hold what comes behind it.
func (s *settlement) fail(item *Item, cause quarantine.Cause) {
	entry := s.newEntry(item, cause)
	if item.entry != nil && item.entry.Reason != quarantine.Held {
		if entry.Attempts++; entry.Attempts >= s.writer.Rules.Limits.MaxAttempts {
			entry.State = quarantine.Exhausted
		}
	}
	s.holds.add(entry)
	s.failed = append(s.failed, item)
}

func (s *settlement) withoutHeld(items []*Item) []*Item {
	if len(s.holds.heads) == 0 {
		return items
	}
	var free []*Item
	for _, item := range items {
		if by := s.holds.blocker(item); by != nil {
			s.waiting = append(s.waiting, held{item, by})
		} else {
			free = append(free, item)
		}
	}
	return free
}

func (s *settlement) newEntry(item *Item, cause quarantine.Cause) *quarantine.Entry {
	entry := &quarantine.Entry{
		OperationID: item.OperationID, PagingToken: item.PagingToken, Type: item.Type, ContractID: item.Contract(), Key: item.Key(),
		Reason: cause.Reason, Detail: cause.Detail, State: quarantine.Pending, Backfilled: s.backfill,
	}
	if old := item.entry; old != nil {
		entry.Attempts, entry.Backfilled, entry.CreatedAt = old.Attempts, old.Backfilled, old.CreatedAt
	}
	item.FeedPosition, item.Result = 0, Result{Outcome: ledger.Quarantined, Entry: entry}
	return entry
}

// storeQuarantined writes the failed first, since the held need their ids.
func (s *settlement) storeQuarantined(ctx context.Context) error {
	if err := s.storeEntries(ctx, s.failed); err != nil {
		return err
	}
	var newlyHeld []*Item
	var evicted []int64
	for _, h := range s.waiting {
		if h.by.State == quarantine.Evicted {
			h.by.State, evicted = quarantine.Pending, append(evicted, h.by.ID)
		}
		if h.entry != nil && h.entry.Reason == quarantine.Held {
			h.Result = Result{Outcome: ledger.Quarantined, Entry: h.entry}
			continue
		}
		cause := quarantine.Cause{Reason: quarantine.Held, Detail: fmt.Sprintf("it must wait for operation %s", h.by.OperationID)}
		s.newEntry(h.Item, cause).BlockedBy = h.by.ID
		newlyHeld = append(newlyHeld, h.Item)
	}
	if err := quarantine.Reinstate(ctx, s.DB, evicted); err != nil {
		return err
	}
	return s.storeEntries(ctx, newlyHeld)
}

func (s *settlement) storeEntries(ctx context.Context, items []*Item) error {
	var rows []ledger.Row
	var superseded []int64
	var entries []*quarantine.Entry
	for _, item := range items {
		entries = append(entries, item.Result.Entry)
		if item.entry == nil {
			rows = append(rows, ledger.Row{Event: &item.Event.Event})
		} else {
			superseded = append(superseded, item.entry.ID)
		}
	}
	if err := s.Insert(ctx, rows); err != nil {
		return err
	}
	if err := quarantine.Resolve(ctx, s.Batch, superseded, quarantine.Superseded); err != nil {
		return err
	}
	return quarantine.Add(ctx, s.Batch, entries)
}
