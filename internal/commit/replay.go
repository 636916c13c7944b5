package commit

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/store/audit"
	"github.com/tidemark/tidemark/internal/store/watch"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// replayOptions say how to replay or discard some entries.
type replayOptions struct {
	By     ledger.Intent
	Force  bool // replay exhausted entries too
	DryRun bool

	// Refetched holds newer content for some of the events, by operation id.
	Refetched map[string]ledger.Event

	action string
}

// replay runs the events behind some entries, which are in chain order, through
// the commit path again, audited. It never moves the cursor.
func (w *Writer) replay(ctx context.Context, ids []int64, how replayOptions) (all []quarantine.EntryResult, err error) {
	if how.action == "" {
		how.action = "quarantine.replay"
	}
	for len(ids) > 0 {
		var taken int
		var results []quarantine.EntryResult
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

func (t *Transaction) replay(ctx context.Context, ids []int64, how replayOptions) ([]quarantine.EntryResult, Report, error) {
	open, results, err := t.unresolved(ctx, ids, how.Force)
	if err != nil {
		return nil, Report{}, err
	}
	items, unwanted, err := t.restore(ctx, open, how)
	if err != nil {
		return nil, Report{}, err
	}
	dropped, err := t.discard(ctx, unwanted, quarantine.ResultFilteredOut)
	if err != nil {
		return nil, Report{}, err
	}
	t.useSavepoints = t.useSavepoints || how.DryRun
	a := application{Transaction: t, replay: true}
	evicted, err := a.run(ctx, items)
	if err != nil {
		return nil, Report{}, err
	}

	results = append(results, dropped...)
	var applied []int64
	for _, item := range items {
		results = append(results, item.entryResult(how.DryRun))
		if item.result.Outcome == ledger.Applied {
			applied = append(applied, item.entry.ID)
		}
	}
	return results, Report{Results: resultsOf(items), Evicted: evicted}, worklist.Resolve(ctx, t.LockedStream, applied, quarantine.Replayed)
}

// discard gives up on the events behind some entries, audited. The ledger keeps
// them, so they are duplicates if they come again.
func (w *Writer) discard(ctx context.Context, ids []int64, how replayOptions) (results []quarantine.EntryResult, err error) {
	how.action = "quarantine.discard"
	err = w.DoWithAnyDefinition(ctx, func(ctx context.Context, t *Transaction) error {
		var open []quarantine.Entry
		if open, results, err = t.unresolved(ctx, ids, true); err != nil {
			return err
		}
		dropped, err := t.discard(ctx, open, quarantine.ResultDiscarded)
		if err != nil {
			return err
		}
		results = append(results, dropped...)
		return t.finish(ctx, how, results)
	})
	return results, err
}

// unresolved reads the entries under the lock, and sets aside those that may not be touched.
func (t *Transaction) unresolved(ctx context.Context, ids []int64, force bool) (open []quarantine.Entry, skipped []quarantine.EntryResult, err error) {
	entries, err := worklist.Get(ctx, t.DB, ids...)
	for _, e := range entries {
		switch {
		case e.State.Resolved():
			skipped = append(skipped, quarantine.EntryResult{ID: e.ID, OperationID: e.OperationID, Status: quarantine.ResultAlreadyResolved, State: e.State})
		case e.State == quarantine.Exhausted && !force:
			skipped = append(skipped, quarantine.EntryResult{ID: e.ID, OperationID: e.OperationID, Status: quarantine.ResultExhausted, Reason: e.Reason, State: e.State})
		default:
			open = append(open, e)
		}
	}
	return open, skipped, err
}

// restore reads the entries' events under today's rules. An event that was kept
// only because it could not be read now faces the filter.
func (t *Transaction) restore(ctx context.Context, entries []quarantine.Entry, how replayOptions) (items []*task, unwanted []quarantine.Entry, err error) {
	events, err := t.eventsOf(ctx, entries, how)
	if err != nil {
		return nil, nil, err
	}
	rules := t.writer.Rules
	var parser canonical.Parser
	all, payloads := make([]*classify.Item, len(entries)), make([]*canonical.Value, len(entries))
	for i := range entries {
		if rules.Filter.IsZero() { // which reads no payload
			parser.Reset()
		}
		all[i], payloads[i] = rules.Restore(&parser, events[entries[i].OperationID], false)
		if all[i].Invalid != nil {
			return nil, nil, fault.Halt("the ledger has no sound payload for operation %s; run %s",
				entries[i].OperationID, fault.Verify)
		}
	}
	keeps, err := rules.Keeps(ctx, watch.Among(t.DB, t.Cursor.Stream), nil, all, payloads)
	for i, item := range newTasks(all) {
		item.entry = &entries[i]
		if keeps[i] || classify.Readable(item.entry.Reason) {
			items = append(items, item)
		} else {
			unwanted = append(unwanted, *item.entry)
		}
	}
	return items, unwanted, err
}

// eventsOf reads the entries' events from the ledger, and replaces the refetched.
func (t *Transaction) eventsOf(ctx context.Context, entries []quarantine.Entry, how replayOptions) (map[string]ledger.Event, error) {
	type replacement struct {
		OperationID string             `json:"operationId"`
		Old         ledger.Fingerprint `json:"oldFingerprint"`
		New         ledger.Fingerprint `json:"newFingerprint"`
	}
	records, err := store.Find(ctx, t.DB, t.Cursor.Stream, worklist.OperationIDs(entries)...)
	if err != nil {
		return nil, err
	}
	events := make(map[string]ledger.Event, len(records))
	var replaced []replacement
	for _, row := range records {
		record := RecordOf(row)
		events[record.OperationID] = record.Event
		if newer, ok := how.Refetched[record.OperationID]; ok && newer.Fingerprint != record.Fingerprint {
			if err := t.Replace(ctx, rowOf(&newer, ledger.Quarantined)); err != nil {
				return nil, err
			}
			events[record.OperationID], replaced = newer, append(replaced, replacement{record.OperationID, record.Fingerprint, newer.Fingerprint})
		}
	}
	if replaced != nil {
		err = audit.Record(ctx, t.DB, t.Cursor.Stream, "quarantine.refetch", how.By, map[string][]replacement{"operations": replaced})
	}
	return events, err
}

func (t *Transaction) discard(ctx context.Context, entries []quarantine.Entry, status quarantine.Result) (results []quarantine.EntryResult, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	rows := make([]store.Row, len(entries))
	for i, e := range entries {
		rows[i].OperationID = e.OperationID
		results = append(results, quarantine.EntryResult{ID: e.ID, OperationID: e.OperationID, Status: status})
	}
	if err := t.SetStatus(ctx, rows, string(ledger.Discarded)); err != nil {
		return nil, err
	}
	return results, worklist.Resolve(ctx, t.LockedStream, worklist.IDs(entries), quarantine.Discarded)
}

// finish audits the entries that changed, or rolls back if nothing did.
func (t *Transaction) finish(ctx context.Context, how replayOptions, results []quarantine.EntryResult) error {
	changed := slices.DeleteFunc(slices.Clone(results), func(r quarantine.EntryResult) bool {
		return r.Status == quarantine.ResultHeld || r.Status == quarantine.ResultExhausted || r.Status == quarantine.ResultAlreadyResolved
	})
	switch {
	case how.DryRun || len(changed) == 0 && len(how.Refetched) == 0:
		return ErrRollBack
	case len(changed) == 0:
		return nil
	}
	return audit.Record(ctx, t.DB, t.Cursor.Stream, how.action, how.By, struct {
		Forced  bool                     `json:"forced,omitzero"`
		Entries []quarantine.EntryResult `json:"entries"`
	}{how.Force, changed})
}

func (item *task) entryResult(dryRun bool) quarantine.EntryResult {
	r := quarantine.EntryResult{ID: item.entry.ID, OperationID: item.OperationID, Status: quarantine.ResultApplied}
	if now := item.result.Entry; now != nil {
		r.Status, r.NewID, r.Reason, r.Detail, r.State = quarantine.ResultRequarantined, now.ID, now.Reason, now.Detail, now.State
		if now == item.entry {
			r.Status = quarantine.ResultHeld
		} else if dryRun {
			r.NewID = 0
		}
	}
	return r
}
