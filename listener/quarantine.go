package listener

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/maintain"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// ErrNoEntry reports a quarantine id that does not exist.
var ErrNoEntry = errors.New("no such quarantine entry")

// Quarantine returns up to limit entries after the one with that id, oldest first.
func (l *Listener) Quarantine(ctx context.Context, f quarantine.Filter, after int64, limit int) (quarantine.Listing, error) {
	if err := f.Validate(); err != nil {
		return quarantine.Listing{}, fault.Usage("%w", err)
	}
	return quarantine.List(ctx, l.db.DB, f, after, max(limit, 1))
}

// Entry returns what became of the event behind a quarantine entry, with that entry.
func (l *Listener) Entry(ctx context.Context, id int64) (Fate, error) {
	entries, err := l.entries(ctx, []int64{id})
	if err != nil {
		return Fate{}, err
	}
	if err := quarantine.NameBlockers(ctx, l.db.DB, entries); err != nil {
		return Fate{}, err
	}
	fate, err := l.fateOf(ctx, entries[0].Stream, entries[0].OperationID)
	fate.Entry = &entries[0]
	return fate, err
}

func (l *Listener) entries(ctx context.Context, ids []int64) ([]quarantine.Entry, error) {
	entries, err := quarantine.Get(ctx, l.db.DB, ids...)
	found := quarantine.IDs(entries)
	slices.Sort(found)
	for _, id := range ids {
		if _, ok := slices.BinarySearch(found, id); !ok && err == nil {
			return nil, fmt.Errorf("%w: %d", ErrNoEntry, id)
		}
	}
	return entries, err
}

// Resolve chooses quarantine entries and says how to replay or discard them.
type Resolve struct {
	IDs []int64
	// All takes every unresolved entry that the filter selects, evicted ones too.
	All *quarantine.Filter

	By      ledger.Intent // a reason is required, except for a dry run
	Force   bool          // replay exhausted entries too
	Refetch bool          // read the operations from Horizon again first
	DryRun  bool          // say what would happen, and keep nothing

	// OnResult hears of each entry, after its commit. It may be nil.
	OnResult func(Resolving)
}

// Resolved counts what a replay or a discard did.
type Resolved struct {
	Counts   map[Resolution]int64 `json:"counts"`
	Released int64                `json:"released"` // held events that were applied afterwards
	Rebuilt  []string             `json:"rebuilt,omitempty"`
	// LeftExhausted counts the entries that are exhausted now, and need Force.
	LeftExhausted int64 `json:"leftExhausted"`
}

// Replay runs quarantined events through the commit path again, in chain order
// and under this configuration. One that is still not understood gets a new
// entry. Each batch is audited in its own transaction.
func (l *Listener) Replay(ctx context.Context, r Resolve) (Resolved, error) {
	return l.resolve(ctx, r, l.stream, func(s *stream, w *commit.Writer, entries []quarantine.Entry, how commit.Replay) (_ []Resolving, err error) {
		if r.Refetch {
			if how.Refetched, err = s.refetch(ctx, entries); err != nil {
				return nil, err
			}
		}
		return w.Replay(ctx, quarantine.IDs(entries), how)
	})
}

// Discard gives up on quarantined events, audited. The ledger keeps them.
func (l *Listener) Discard(ctx context.Context, r Resolve) (Resolved, error) {
	return l.resolve(ctx, r, l.storedStream, func(_ *stream, w *commit.Writer, entries []quarantine.Entry, how commit.Replay) ([]Resolving, error) {
		return w.Discard(ctx, quarantine.IDs(entries), how)
	})
}

type resolver func(*stream, *commit.Writer, []quarantine.Entry, commit.Replay) ([]Resolving, error)

func (l *Listener) resolve(ctx context.Context, r Resolve, find func(string) (*stream, error), act resolver) (done Resolved, err error) {
	done.Counts = map[Resolution]int64{}
	if r.By, err = l.intent(r.By, r.DryRun); err != nil {
		return done, err
	}
	selections, err := l.choose(ctx, r)
	if err != nil {
		return done, err
	}
	for _, selection := range selections {
		s, err := find(selection.stream)
		if err != nil {
			return done, err
		}
		w := s.writer()
		for entries, err := range s.batches(ctx, selection) {
			if err != nil {
				return done, err
			}
			results, err := act(s, w, entries, commit.Replay{By: r.By, Force: r.Force, DryRun: r.DryRun})
			if err != nil {
				return done, err
			}
			done.add(results, r.OnResult)
		}
		if !r.DryRun {
			if err := done.followUp(ctx, w, r.By); err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

func (done *Resolved) add(results []Resolving, tell func(Resolving)) {
	for _, result := range results {
		if done.Counts[result.Status]++; result.State == quarantine.Exhausted {
			done.LeftExhausted++
		}
		if tell != nil {
			tell(result)
		}
	}
}

// followUp releases what the entries held, and rebuilds what backfilled ones
// have put out of order. A discard may lack the definition that this needs;
// the stream's leader then releases them.
func (done *Resolved) followUp(ctx context.Context, w *commit.Writer, by ledger.Intent) error {
	released, err := w.Release(ctx, by)
	if done.Released += released; err == nil {
		var rebuilt []string
		rebuilt, err = maintain.RebuildDue(ctx, w, by)
		done.Rebuilt = append(done.Rebuilt, rebuilt...)
	}
	if errors.Is(err, commit.ErrOtherDefinition) {
		return nil
	}
	return err
}

// refetch reads the entries' operations again, before any transaction begins.
func (s *stream) refetch(ctx context.Context, entries []quarantine.Entry) (map[string]ledger.Event, error) {
	if s.Name == PushedStream {
		return nil, fault.Usage("--refetch reads from Horizon, which has no pushed events; choose a --stream")
	}
	r, _, err := s.readerBehindCursor(ctx)
	if err != nil {
		return nil, err
	}
	r.Rules = &commit.Rules{Stream: s.Name, Kind: s.rules.Kind, Classifier: s.rules.Classifier} // the replay filters
	tokens := make([]int64, len(entries))
	for i, e := range entries {
		tokens[i] = e.PagingToken
	}
	items, err := r.Refetch(ctx, tokens)
	events := map[string]ledger.Event{}
	for _, item := range items {
		if item.Invalid == nil && item.Type != ledger.UnknownType { // a stub is never better than what is stored
			events[item.OperationID] = item.Event.Event
		}
	}
	return events, err
}

// intent insists on a reason, and keeps a seed that was pasted into it out of the audit log.
func (l *Listener) intent(by ledger.Intent, optional bool) (ledger.Intent, error) {
	const longest = 1000
	if by.Actor == "" {
		by.Actor = l.config.Actor
	}
	if by.Reason = quarantine.Scrub(strings.TrimSpace(by.Reason)); by.Reason == "" && !optional || len(by.Reason) > longest {
		return by, fault.Usage("a reason of up to %d bytes is required, for the audit log", longest)
	}
	return by, nil
}
