package listener_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/store/worklist"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/quarantine"
)

// closeNewerPayments closes a ledger with so many payments of schema version 2.
func closeNewerPayments(b *testbed.Fixture, n int) {
	closeEach(
		b,
		slices.Repeat([]simulator.Op{simulator.Payment(bob, simulator.Native, "1").With("schemaVersion", "2")}, n)...)
}

func limitingQuarantine(limits quarantine.Limits) func(*listener.Config) {
	return func(c *listener.Config) { c.Quarantine = limits }
}

func wantResolutions(t *testing.T, done quarantine.Summary, want string) {
	t.Helper()
	if got := fmt.Sprint(done.Counts); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

const entriesByState = `select state, count(*) from tidemark.event_quarantine group by 1 order by 1`

func TestEvictionThenAFullReplayMissesNothing(t *testing.T) {
	b := newFixture(t, 0)
	l := b.Listener(limitingQuarantine(quarantine.Limits{Capacity: 3}))
	for range 2 {
		closeNewerPayments(b, 5)
		b.CatchUp(l)
	}
	listing, err := l.Quarantine(t.Context(), quarantine.Filter{}, 0, 100)
	b.Must(err)
	if ids := worklist.IDs(
		listing.Entries,
	); !slices.Equal(ids, []int64{8, 9, 10}) ||
		listing.Counts[quarantine.Evicted] != 7 {
		t.Errorf("the work list is %v, with the counts %v", ids, listing.Counts)
	}
	b.WantRows(
		`select detail->>'evicted' from tidemark.audit_log where action = 'quarantine.evict' order by id`,
		"2",
		"5",
	)

	wantResolutions(t, replayEverything(b, l), "map[re-quarantined:10]")
	b.WantRows(entriesByState, "evicted|7", "pending|3", "superseded|10")

	const cursor = `select paging_token, anchor_token, ledger from tidemark.horizon_cursors`
	before := b.Rows(cursor)
	wantResolutions(t, replayEverything(b, redeployed(b, knowingVersions(1, 2))), "map[applied:10]")
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	b.WantRows(cursor, before...)
	b.WantRows(
		`select state, entries from tidemark.quarantine_counts where entries <> 0 order by 1`,
		"replayed|10",
		"superseded|10",
	)
	b.WantRows(
		`select paging_token from tidemark.horizon_events order by feed_position`,
		b.Rows(`select paging_token from tidemark.horizon_events order by 1`)...)
}

func TestABulkReplayGoesThroughSeveralBatchesAndHeedsItsFilter(t *testing.T) {
	b := newFixture(t, 0)
	for range 3 {
		closeNewerPayments(b, 700)
	}
	closeEach(b, simulator.Unknown(99))
	l := redeployed(b)
	wantResolutions(t, replayEverything(b, l), "map[re-quarantined:2101]") // none is met a second time

	done, err := redeployed(b, knowingVersions(1, 2)).Replay(t.Context(),
		quarantine.Request{All: &quarantine.Filter{Reason: quarantine.UnknownSchemaVersion}, By: byTester})
	b.Must(err)
	wantResolutions(t, done, "map[applied:2100]")
	b.WantRows(
		`select reason, attempts from tidemark.event_quarantine where resolved_at is null`,
		"UNKNOWN_OPERATION_TYPE|1",
	)
}

func TestADryRunSaysWhatWouldHappenAndKeepsNothing(t *testing.T) {
	b := newFixture(t, 0)
	closeNewerPayments(b, 2)
	closeEach(b, simulator.Unknown(99))
	b.CatchUp(b.Listener())
	var told subscriber
	l := b.Listener(knowingVersions(1, 2), told.subscribe)
	b.CatchUp(l)
	before, audited := b.Snapshot(), b.Count(`tidemark.audit_log`)

	dry := quarantine.Request{All: &quarantine.Filter{}, DryRun: true}
	replayed, err := l.Replay(t.Context(), dry)
	b.Must(err)
	wantResolutions(t, replayed, "map[applied:2 re-quarantined:1]")
	discarded, err := l.Discard(t.Context(), dry)
	b.Must(err)
	wantResolutions(t, discarded, "map[discarded:3]")
	if b.Snapshot() != before || b.Count(`tidemark.audit_log`) != audited || len(told.tokens) > 0 {
		t.Error("a dry run left a trace")
	}
	wantResolutions(t, replayEverything(b, l), fmt.Sprint(replayed.Counts))
}

func TestAReplayAndItsAuditRowCommitTogether(t *testing.T) {
	b := newFixture(t, 0)
	closeNewerPayments(b, 1)
	b.CatchUp(b.Listener())
	l := redeployed(b, knowingVersions(1, 2))
	replayEverything(b, l)
	b.WantRows(`select a.actor, a.reason, a.xmin::text = t.xmin::text from tidemark.audit_log a, tidemark.transfers t
		where a.action = 'quarantine.replay'`, "tester|a test|t")
}

func TestRefetchReplacesAStubAndIsAudited(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(
		simulator.Tx{
			Memo: simulator.TextMemo("invoice 7"),
			Ops:  []simulator.Op{simulator.Payment(bob, simulator.Native, "5")},
		},
	)
	b.Horizon.Set(func(o *simulator.Options) { o.Stubbed.Types = []string{"payment"} })
	l := redeployed(b)
	stub := b.Rows(`select encode(fingerprint, 'hex') from tidemark.horizon_events`)
	refetch := func(dryRun bool, want string) {
		t.Helper()
		done, err := l.Replay(
			t.Context(),
			quarantine.Request{All: &quarantine.Filter{}, By: byTester, Refetch: true, DryRun: dryRun},
		)
		b.Must(err)
		wantResolutions(t, done, want)
	}
	refetch(false, "map[re-quarantined:1]")

	b.Horizon.Set(func(o *simulator.Options) { o.Stubbed.Types = nil })
	refetch(true, "map[applied:1]")
	wantResolutions(t, replayEverything(b, l), "map[re-quarantined:1]") // the stored stub is of no use
	refetch(false, "map[applied:1]")

	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
	b.WantRows(
		`select detail#>>'{operations,0,oldFingerprint}' from tidemark.audit_log where action = 'quarantine.refetch'`,
		stub...)
	if tally, err := b.RunTo(
		l,
		listener.RunOptions{Start: listener.Oldest},
	); err != nil ||
		tally != (ledger.Tally{Duplicate: 1}) {
		t.Errorf("reading it again gave %+v, %v", tally, err)
	}
}

func TestOnlyResolvedEntriesAreClearedAfterTheirRetention(t *testing.T) {
	b := newFixture(t, 0)
	closeNewerPayments(b, 4)
	l := redeployed(b, limitingQuarantine(quarantine.Limits{Capacity: 3, Retention: time.Hour}))
	_, err := l.Discard(t.Context(), quarantine.Request{IDs: []int64{2, 3}, By: byTester})
	b.Must(err)
	b.Exec(`update tidemark.event_quarantine set created_at = now() - interval '1 year'`)
	b.Exec(`update tidemark.event_quarantine set resolved_at = now() - interval '61 minutes' where id = 2`)

	b.Start(l, listener.RunOptions{})
	b.Await("the old entry to be cleared", func() bool { return b.Count(`tidemark.event_quarantine`) < 4 })
	b.WantRows(`select id, state from tidemark.event_quarantine order by 1`, "1|evicted", "3|discarded", "4|pending")
	b.WantRows(
		`select status, count(*) from tidemark.horizon_events group by 1 order by 1`,
		"discarded|2",
		"quarantined|2",
	)
	if s := streamStatus(
		b,
		l,
	); time.Since(s.OldestUnresolved) < 360*24*time.Hour ||
		s.Quarantine[quarantine.Discarded] != 1 {
		t.Errorf("the oldest unresolved entry is from %s, and the counts are %v", s.OldestUnresolved, s.Quarantine)
	}
}
