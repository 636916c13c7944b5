package commit

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// Resolution is what a replay or a discard did with an entry.
type Resolution string

// The resolutions. The last three change nothing.
const (
	Applied       Resolution = "applied"
	Requarantined Resolution = "re-quarantined"
	Discarded     Resolution = "discarded"
	FilteredOut   Resolution = "filtered-out" // now that it can be read, the filter does not want it
	StillHeld     Resolution = "held"
	Exhausted     Resolution = "exhausted"
	Resolved      Resolution = "already-resolved"
)

// Resolving is the result for one entry.
type Resolving struct {
	ID          int64             `json:"id,string"`
	OperationID string            `json:"operationId"`
	Status      Resolution        `json:"status"`
	NewID       int64             `json:"quarantineId,string,omitzero"` // the entry that the event has now
	Reason      quarantine.Reason `json:"reason,omitzero"`
	Detail      string            `json:"detail,omitzero"`
	State       quarantine.State  `json:"state,omitzero"`
}

// Replay says how to resolve entries.
type Replay struct {
	By     ledger.Intent
	Force  bool // replay exhausted entries too
	DryRun bool

	// Refetched holds newer content for some of the events, by operation id.
	Refetched map[string]ledger.Event

	action string
}

// Replay runs the events behind some entries, which are in chain order, through
// the commit path again, audited. It never moves the cursor.
func (w *Writer) Replay(ctx context.Context, ids []int64, how Replay) (all []Resolving, err error) {
	if how.action == "" {
		how.action = "quarantine.replay"
	}
	for len(ids) > 0 {
		var taken int
		var results []Resolving
		var report Report
		began := time.Now()
		err := w.Do(ctx, func(ctx context.Context, t *Transaction) (err error) {
			taken = w.partSize.of(len(ids))
			if results, report, err = t.replay(ctx, ids[:taken], how); err != nil {
				return err
			}
			return t.finish(ctx, how, results)
		})
		if err != nil {
			return all, err
		}
		if !how.DryRun {
			w.report(report, began)
		}
		all, ids = append(all, results...), ids[taken:]
	}
	return all, nil
}

func (t *Transaction) replay(ctx context.Context, ids []int64, how Replay) ([]Resolving, Report, error) {
	open, results, err := t.unresolved(ctx, ids, how.Force)
	if err != nil {
		return nil, Report{}, err
	}
	items, unwanted, err := t.restore(ctx, open, how)
	if err != nil {
		return nil, Report{}, err
	}
	dropped, err := t.discard(ctx, unwanted, FilteredOut)
	if err != nil {
		return nil, Report{}, err
	}
	t.careful = t.careful || how.DryRun
	s := settlement{Transaction: t}
	evicted, err := s.run(ctx, items)
	if err != nil {
		return nil, Report{}, err
	}

	results = append(results, dropped...)
	var applied []int64
	for _, item := range items {
		results = append(results, item.resolving(how.DryRun))
		if item.Result.Outcome == ledger.Applied {
			applied = append(applied, item.entry.ID)
		}
	}
	return results, Report{Items: items, Evicted: evicted}, quarantine.Resolve(ctx, t.Batch, applied, quarantine.Replayed)
}

// Discard gives up on the events behind some entries, audited. The ledger keeps
// them, so they are duplicates if they come again.
func (w *Writer) Discard(ctx context.Context, ids []int64, how Replay) (results []Resolving, err error) {
	how.action = "quarantine.discard"
	err = w.DoUnchecked(ctx, func(ctx context.Context, t *Transaction) error {
		var open []quarantine.Entry
		if open, results, err = t.unresolved(ctx, ids, true); err != nil {
			return err
		}
		dropped, err := t.discard(ctx, open, Discarded)
		if err != nil {
			return err
		}
		results = append(results, dropped...)
		return t.finish(ctx, how, results)
	})
	return results, err
}

// Release replays the held events that have nothing left to wait for, and
// returns how many were applied.
func (w *Writer) Release(ctx context.Context, by ledger.Intent) (total int64, err error) {
	for { // meanwhile, new events may be held behind those that are being released
		held, _, err := quarantine.Tally(ctx, w.DB.DB, w.Rules.Stream)
		if err != nil || held == 0 {
			return total, err
		}
		applied, err := w.releaseOnce(ctx, by)
		if total += applied; err != nil || applied == 0 {
			return total, err
		}
	}
}

func (w *Writer) releaseOnce(ctx context.Context, by ledger.Intent) (applied int64, err error) {
	how := Replay{By: by, Force: true, action: "quarantine.release"}
	walk := quarantine.HoldWalk{Stream: w.Rules.Stream, Scope: w.Rules.Scope()}
	for {
		free, err := walk.NextFree(ctx, w.DB.DB, w.Rules.BatchSize())
		if err != nil || len(free) == 0 {
			return applied, err
		}
		results, err := w.Replay(ctx, quarantine.IDs(free), how)
		if err != nil {
			return applied, err
		}
		for _, result := range results {
			switch result.Status {
			case Applied:
				applied++
			case Requarantined, StillHeld:
				walk.Block(free[slices.IndexFunc(free, func(e quarantine.Entry) bool { return e.ID == result.ID })])
			}
		}
	}
}

// unresolved reads the entries under the lock, and sets aside those that may not be touched.
func (t *Transaction) unresolved(ctx context.Context, ids []int64, force bool) (open []quarantine.Entry, skipped []Resolving, err error) {
	entries, err := quarantine.Get(ctx, t.DB, ids...)
	for _, e := range entries {
		switch {
		case e.State.Resolved():
			skipped = append(skipped, Resolving{ID: e.ID, OperationID: e.OperationID, Status: Resolved, State: e.State})
		case e.State == quarantine.Exhausted && !force:
			skipped = append(skipped, Resolving{ID: e.ID, OperationID: e.OperationID, Status: Exhausted, Reason: e.Reason, State: e.State})
		default:
			open = append(open, e)
		}
	}
	return open, skipped, err
}

// restore reads the entries' events under today's rules. An event that was kept
// only because it could not be read now faces the filter.
func (t *Transaction) restore(ctx context.Context, entries []quarantine.Entry, how Replay) (items []*Item, unwanted []quarantine.Entry, err error) {
	events, err := t.eventsOf(ctx, entries, how)
	if err != nil {
		return nil, nil, err
	}
	rules := t.writer.Rules
	var parser ledger.Parser
	all, payloads := make([]*Item, len(entries)), make([]*ledger.Value, len(entries))
	for i := range entries {
		if rules.Filter.IsZero() { // which reads no payload
			parser.Reset()
		}
		all[i], payloads[i] = rules.Restore(&parser, events[entries[i].OperationID], false)
		if all[i].entry = &entries[i]; all[i].Invalid != nil {
			return nil, nil, fault.Halt("the ledger has no sound payload for operation %s; run `tidemark verify`", entries[i].OperationID)
		}
	}
	keeps, err := rules.Keeps(ctx, t.DB, all, payloads, nil)
	for i, item := range all {
		if keeps[i] || readable(item.entry.Reason) {
			items = append(items, item)
		} else {
			unwanted = append(unwanted, *item.entry)
		}
	}
	return items, unwanted, err
}

// eventsOf reads the entries' events from the ledger, and replaces the refetched.
func (t *Transaction) eventsOf(ctx context.Context, entries []quarantine.Entry, how Replay) (map[string]ledger.Event, error) {
	type replacement struct {
		OperationID string             `json:"operationId"`
		Old         ledger.Fingerprint `json:"oldFingerprint"`
		New         ledger.Fingerprint `json:"newFingerprint"`
	}
	records, err := ledger.Find(ctx, t.DB, t.Cursor.Stream, quarantine.OperationIDs(entries)...)
	if err != nil {
		return nil, err
	}
	events := make(map[string]ledger.Event, len(records))
	var replaced []replacement
	for _, record := range records {
		events[record.OperationID] = record.Event
		if newer, ok := how.Refetched[record.OperationID]; ok && newer.Fingerprint != record.Fingerprint {
			if err := t.Replace(ctx, &newer); err != nil {
				return nil, err
			}
			events[record.OperationID], replaced = newer, append(replaced, replacement{record.OperationID, record.Fingerprint, newer.Fingerprint})
		}
	}
	if replaced != nil {
		err = ledger.Audit(ctx, t.DB, t.Cursor.Stream, "quarantine.refetch", how.By, map[string][]replacement{"operations": replaced})
	}
	return events, err
}

func (t *Transaction) discard(ctx context.Context, entries []quarantine.Entry, status Resolution) (results []Resolving, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	rows := make([]ledger.Row, len(entries))
	for i, e := range entries {
		rows[i].Event = &ledger.Event{OperationID: e.OperationID}
		results = append(results, Resolving{ID: e.ID, OperationID: e.OperationID, Status: status})
	}
	if err := t.Restate(ctx, rows, ledger.Discarded); err != nil {
		return nil, err
	}
	return results, quarantine.Resolve(ctx, t.Batch, quarantine.IDs(entries), quarantine.Discarded)
}

// finish audits the entries that changed, or rolls back if nothing did.
func (t *Transaction) finish(ctx context.Context, how Replay, results []Resolving) error {
	changed := slices.DeleteFunc(slices.Clone(results), func(r Resolving) bool {
		return r.Status == StillHeld || r.Status == Exhausted || r.Status == Resolved
	})
	switch {
	case how.DryRun || len(changed) == 0 && len(how.Refetched) == 0:
		return ErrRollBack
	case len(changed) == 0:
		return nil
	}
	return ledger.Audit(ctx, t.DB, t.Cursor.Stream, how.action, how.By, struct {
		Forced  bool        `json:"forced,omitzero"`
		Entries []Resolving `json:"entries"`
	}{how.Force, changed})
}

func (item *Item) resolving(dryRun bool) Resolving {
	r := Resolving{ID: item.entry.ID, OperationID: item.OperationID, Status: Applied}
	if now := item.Result.Entry; now != nil {
		r.Status, r.NewID, r.Reason, r.Detail, r.State = Requarantined, now.ID, now.Reason, now.Detail, now.State
		if now == item.entry {
			r.Status = StillHeld
		} else if dryRun {
			r.NewID = 0
		}
	}
	return r
}
