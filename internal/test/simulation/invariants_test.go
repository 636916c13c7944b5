package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// An audit compares one snapshot of the database with one book.
type audit struct {
	*oracle
	*book
	*snapshot
	applied map[*event]bool // by the application's journal, which pruning leaves alone
}

// check tests what must be true at every instant, and returns the last ledger that was read whole.
func (o *oracle) check(ctx context.Context, pool *pgxpool.Pool) (reached uint32, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range o.books {
		s, err := takeSnapshot(ctx, pool, b.stream)
		if err != nil {
			return 0, err
		}
		a := audit{o, b, s, map[*event]bool{}}
		for _, invariant := range []func() error{
			a.appliedOnce, a.nothingIsLost, a.eventLedgerAgrees, a.feedAgrees, a.onlyForward, a.definitionHolds,
			a.faultsLeftNoTrace, a.orderIsKept, a.sumsAgree, a.trailsAgree, a.nothingIsLeft,
		} {
			if err := invariant(); err != nil {
				return 0, fmt.Errorf("stream %s: %w", b.stream, err)
			}
		}
		b.last = s
		if s.definition.Wide {
			b.wideAfter = min(b.wideAfter, s.cursor)
		}
	}
	return o.chain.last.reached, nil
}

func (a audit) appliedOnce() error {
	for _, line := range a.journal {
		switch e := a.byID[line.ID]; {
		case e == nil:
			return fmt.Errorf("%s was applied, and is none of its events", line.ID)
		case a.applied[e]:
			return fmt.Errorf("%s was applied twice", e.id)
		case line.Mark != e.mark:
			return fmt.Errorf("%s was applied with the transaction %s, not %s", e.id, line.Mark, e.mark)
		case e.oddity == quarantine.UnknownOperationType || e.oddity != "" && !a.upgraded:
			return fmt.Errorf("%s was applied in spite of %s", e.id, e.oddity)
		default:
			a.applied[e] = true
		}
	}
	return nil
}

func (a audit) nothingIsLost() error {
	for _, e := range a.events {
		_, stored := a.rows[e.id]
		stored = stored || a.applied[e]
		onChain := a.book == a.chain
		passed := onChain && (e.token <= a.cursor || e.ledger() <= a.reached)
		skipped := e.maySkip &&
			slices.ContainsFunc(a.gaps, func(g gap) bool { return g.After < e.token && e.token <= g.Through })
		switch {
		case !stored && (e.promised || passed && e.token > a.start && !skipped && !a.mayPassOver(e)):
			return fmt.Errorf(
				"%s of ledger %d is lost: the stream has read ledger %d (promised: %t)",
				e.id,
				e.ledger(),
				a.reached,
				e.promised,
			)
		case stored && onChain && (!passed || e.ledger() < a.firstLedger && !e.mayBackfill):
			return fmt.Errorf("%s is stored, and lies outside what the stream has read", e.id)
		case stored && e.wideOnly && !a.published.Wide:
			return fmt.Errorf("%s is stored, and no filter keeps it", e.id)
		case !a.applied[e] && (e.announced > e.restores || e.fed):
			return fmt.Errorf("%s was given out, and is not applied", e.id)
		case e.discarded && a.rows[e.id].Status != ledger.Outcome(quarantine.Discarded):
			return fmt.Errorf("%s was discarded, and is %q now", e.id, a.rows[e.id].Status)
		}
	}
	return nil
}

// mayPassOver reports whether an event may have been read while the narrower filter was in force.
func (a audit) mayPassOver(e *event) bool { return e.wideOnly && e.token <= a.wideAfter }

// definitionHolds demands that a stored definition governs all that follows, until a newer one is stored.
func (a audit) definitionHolds() error {
	before := a.last.definition
	if !a.definition.includes(before) || !a.published.includes(a.definition) {
		return fmt.Errorf("the definition went from %+v to %+v, and the newest is %+v",
			before, a.definition, a.published)
	}
	for id, edition := range a.editions {
		_, earlier := a.last.editions[id]
		if a.census[id] > 1 || !earlier && (edition < before.Edition || before.Census && a.census[id] == 0) {
			return fmt.Errorf("%s was applied by edition %d and counted %d times, under the definition %+v",
				id, edition, a.census[id], before)
		}
	}
	return nil
}

func (a audit) eventLedgerAgrees() error {
	quarantined := 0
	for id, r := range a.rows {
		e := a.byID[id]
		_, open := a.entries[id]
		switch {
		case e == nil:
			return fmt.Errorf("the ledger has %s, which is none of its events", id)
		case a.applied[e] != (r.Status == ledger.Applied), open != (r.Status == ledger.Quarantined):
			return fmt.Errorf(
				"the ledger calls %s %s (projected: %t, in quarantine: %t)",
				id,
				r.Status,
				a.applied[e],
				open,
			)
		case open:
			quarantined++
		case !a.applied[e] && !e.mayDiscard:
			return fmt.Errorf("%s is %s, which nobody asked for", id, r.Status)
		}
	}
	if quarantined != len(a.entries) {
		return fmt.Errorf("the quarantine has %d unresolved entries for %d events", len(a.entries), quarantined)
	}
	return nil
}

func (a audit) feedAgrees() error {
	kept := 0
	for id, r := range a.rows {
		if r.Status != ledger.Applied {
			continue
		}
		kept++
		if r.Position <= a.pruned || r.Position > a.snapshot.fed ||
			r.Position <= len(a.feed) && a.feed[r.Position-1].id != id {
			return fmt.Errorf("%s is at position %d of the feed, where its reader does not find it", id, r.Position)
		}
	}
	switch {
	case a.snapshot.fed != len(a.applied) || a.pruned+kept != len(a.applied):
		return fmt.Errorf(
			"%d events were applied, and the feed counts %d: %d pruned and %d kept",
			len(a.applied),
			a.snapshot.fed,
			a.pruned,
			kept,
		)
	case a.pruned > len(a.feed):
		return fmt.Errorf("%d events were pruned, and the feed's reader has had %d", a.pruned, len(a.feed))
	}
	return nil
}

func (a audit) onlyForward() error {
	if a.cursor < a.last.cursor || a.reached < a.last.reached || a.start > a.last.start {
		return fmt.Errorf("it had read from %d to %d (ledger %d), and now from %d to %d (ledger %d)",
			a.last.start, a.last.cursor, a.last.reached, a.start, a.cursor, a.reached)
	}
	return nil
}

// faultsLeftNoTrace demands a cause in the event itself for each quarantine entry and each rejection.
func (a audit) faultsLeftNoTrace() error {
	for _, c := range slices.Concat(a.reasons, a.rejections) {
		if e := a.byID[c.ID]; e == nil || !a.explains(e, c.Code) {
			return fmt.Errorf("%s got %s without cause: %s", c.ID, c.Code, c.Detail)
		}
	}
	return nil
}

func (a audit) explains(e *event, code string) bool {
	switch code {
	case string(e.oddity):
		return true
	case string(quarantine.UnknownOperationType):
		return e.stub
	case string(quarantine.ProjectionFailed):
		return a.book == a.chain && a.poisons(e)
	case string(quarantine.Held):
		return a.book == a.chain && a.Order != projection.AnyOrder &&
			slices.ContainsFunc(a.events, func(by *event) bool {
				return (by.oddity != "" || by.stub || a.poisons(by)) && by.token < e.token && by.key == e.key
			})
	case string(ledger.CodeConflict):
		return e.mayConflict
	case string(ledger.CodeStale):
		return e.maySkip || a.mayPassOver(e)
	}
	return false
}

func (a audit) poisons(e *event) bool { return a.Poison != 0 && e.token%a.Poison == 0 }

// orderIsKept demands that no event overtakes an unresolved one of its key, unless that one was backfilled.
func (a audit) orderIsKept() error {
	if a.book != a.chain || a.Order == projection.AnyOrder {
		return nil
	}
	blockers := map[string]*event{}
	for _, e := range a.events {
		if entry, open := a.entries[e.id]; open && !entry.Backfilled {
			blockers[e.key] = e
		} else if by := blockers[e.key]; by != nil && a.applied[e] {
			return fmt.Errorf("%s was applied, and has overtaken %s", e.id, by.id)
		}
	}
	return nil
}

func (a audit) sumsAgree() error {
	balances, transfers := sums{}, sums{}
	for e := range a.applied {
		for _, leg := range e.legs {
			stroops, _ := new(big.Int).SetString(strings.Replace(leg.Amount, ".", "", 1), 10)
			balances.add(leg.To+" "+leg.Asset, stroops)
			balances.add(leg.From+" "+leg.Asset, new(big.Int).Neg(stroops))
			if a.book == a.chain {
				transfers.add(leg.Asset, stroops)
			}
		}
	}
	return errors.Join(
		balances.compare("the balance", a.balances),
		transfers.compare("the sum of transfers", a.transfers),
	)
}

func (a audit) trailsAgree() error {
	if a.book != a.chain || a.rebuildDue {
		return nil
	}
	trails := sums{}
	for _, e := range a.events {
		if !a.applied[e] {
			continue
		}
		if a.poisons(e) && !a.mended {
			return fmt.Errorf("%s was applied though the projection refuses it", e.id)
		}
		hash := trails.of(e.key)
		hash.SetInt64((hash.Int64()*trailFactor(a.Order) + e.token%trailModulus) % trailModulus)
	}
	return trails.compare("the trail", a.trails)
}

// nothingIsLeft must be true once the operator has cleared up. Only pruning may keep a gap from being closed.
func (a audit) nothingIsLeft() error {
	switch {
	case !a.settled:
	case a.rebuildDue:
		return errors.New("an ordered projection has missed events, and no rebuild has made up for it")
	case len(a.gaps) > 0 && a.pruned == 0:
		return fmt.Errorf("the gaps %v outlast a backfill", a.gaps)
	case len(a.feed) != len(a.applied):
		return fmt.Errorf("the feed's reader has had %d of %d events", len(a.feed), len(a.applied))
	}
	return nil
}

// sums are exact numbers by name.
type sums map[string]*big.Int

func (s sums) of(name string) *big.Int {
	if s[name] == nil {
		s[name] = new(big.Int)
	}
	return s[name]
}

func (s sums) add(name string, n *big.Int) { s.of(name).Add(s.of(name), n) }

func (s sums) compare(what string, stored map[string]string) error {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s)), slices.Collect(maps.Keys(stored))) {
		if want := s[name].String(); stored[name] != want {
			return fmt.Errorf("%s of %q is %s, and should be %s", what, name, stored[name], want)
		}
	}
	return nil
}
