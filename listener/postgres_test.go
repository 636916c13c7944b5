package listener_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/store"
	"github.com/tidemark/tidemark/internal/test/pgtest"
	"github.com/tidemark/tidemark/internal/test/testbed"
	"github.com/tidemark/tidemark/internal/test/wire"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// withPool returns the fixture with another pool to its database.
func withPool(b *testbed.Fixture, change func(*pgxpool.Config)) *testbed.Fixture {
	config, err := pgxpool.ParseConfig(b.DatabaseURL)
	b.Must(err)
	change(config)
	other := *b
	other.Pool, err = pgxpool.NewWithConfig(context.Background(), config)
	b.Must(err)
	b.Cleanup(other.Pool.Close)
	return &other
}

func streams(n int, change func(*listener.Stream)) func(*listener.Config) {
	return func(c *listener.Config) {
		change(&c.Streams[0])
		for i := 1; i < n; i++ {
			c.Streams = append(c.Streams, c.Streams[0])
			c.Streams[i].Name = fmt.Sprint("stream", i)
		}
	}
}

func TestLeasesWriteOneRowABeatWhateverTheStreams(t *testing.T) {
	b := newFixture(t, 1)
	l := b.Listener(streams(12, func(*listener.Stream) {}))
	b.Start(l, listener.RunOptions{})
	b.Await(
		"every stream",
		func() bool { return l.Ready(t.Context()) == nil && b.Count("tidemark.stream_leaders") == 12 },
	)

	const leases = `select xmin, * from tidemark.stream_leaders order by 2`
	const beat = `select xmin from tidemark.heartbeats`
	before := b.Rows(leases)
	for range 2 {
		last := b.Rows(beat)
		b.Await("a heartbeat", func() bool { return b.Rows(beat)[0] != last[0] })
	}
	b.WantRows(leases, before...)
	b.WantRows(`select count(*) from tidemark.heartbeats`, "1")
}

// Each catch-up holds one connection and reads through a second.
func TestManyStreamsShareASmallPool(t *testing.T) {
	b := newFixture(t, 10)
	small := withPool(b, func(c *pgxpool.Config) { c.MaxConns = 4 })
	b.CatchUp(b.Listener(streams(10, func(s *listener.Stream) { s.Projections = []projection.Projection{} })))
	small.CatchUp(small.Listener(streams(10, func(*listener.Stream) {})))
	b.WantExactlyOnce("stream9", b.Chain.Operations())
}

func TestConnectionsThatAFailoverLeftReadOnlyAreDropped(t *testing.T) {
	b := newFixture(t, 5)
	var demoted atomic.Int64 // connections up to this one reach the former primary
	var opened atomic.Int64
	failing := withPool(b, func(c *pgxpool.Config) {
		c.MinConns, c.MaxConns = 4, 4
		c.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
			conn.PgConn().CustomData()["number"] = opened.Add(1)
			return nil
		}
		c.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (ok bool, err error) {
			if conn.PgConn().CustomData()["number"].(int64) <= demoted.Load() {
				_, err = conn.Exec(ctx, `set default_transaction_read_only = on`)
			}
			return true, err
		}
	})
	l := failing.Listener()
	b.Start(l, listener.RunOptions{})
	b.AwaitTip(testbed.Stream)
	b.Await("a full pool", func() bool { return opened.Load() >= 4 })
	demoted.Store(opened.Load())
	b.Chain.Grow(5)
	b.AwaitTip(testbed.Stream)
	b.WantExactlyOnce(testbed.Stream, b.Chain.Operations())
}

func TestStagingTablesNeitherGoStaleNorBlockAMigration(t *testing.T) {
	b := newFixture(t, 0)
	b.Exec(`create table spent (amount numeric, type text)`)
	spent := projecting(projection.SQL("spent", projection.AnyOrder,
		`insert into spent select sent_amount, e.type from new_transfers join new_events e using (operation_id)`, ""))
	b.Listener()
	pooled := withPool(b, func(c *pgxpool.Config) { // each connection has what schema version 1 left on it
		c.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `
				create temp table new_event_keys (stream_name text, operation_id text) on commit delete rows;
				create temp table new_transfers on commit delete rows as
				select operation_id, amount from tidemark.transfers;
				create temp table new_contract_calls (like tidemark.contract_calls) on commit delete rows;
				create temp view new_events as
				select e.* from new_event_keys join tidemark.horizon_events e using (operation_id)`)
			return err
		}
	})
	b.Chain.Close(pay(alice, bob, "1"))
	pooled.CatchUp(pooled.Listener(spent))
	pooled.Pool.Close()

	l := b.Listener(spent)
	b.Chain.Close(pay(alice, bob, "2"))
	b.CatchUp(l)
	b.Exec(`alter table tidemark.horizon_events alter type type text, alter status type text;
		alter table tidemark.transfers add column note text, alter amount type numeric(40, 7)`)
	b.Chain.Close(pay(alice, bob, "3"))
	b.CatchUp(l)
	b.WantRows(`select amount::int, type from spent order by 1`, "1|payment", "2|payment", "3|payment")
}

func TestNewTablesHaveTheColumnsOfTheirTables(t *testing.T) {
	b := newFixture(t, 0)
	b.Chain.Close(pay(alice, bob, "1"))
	b.CatchUp(b.Listener(projecting(projection.SQL("p", projection.AnyOrder, `
		create table if not exists staged as
		select attrelid::regclass::text as name, attnum, attname, atttypid, atttypmod, attcollation
		from pg_attribute
		where attrelid in ('new_transfers'::regclass, 'new_contract_calls'::regclass) and attnum > 0`, ""))))
	b.WantRows(`select * from staged order by 1, 2`, b.Rows(`
		select 'new_' || relname, attnum, attname, atttypid, atttypmod, attcollation
		from pg_attribute join pg_class c on c.oid = attrelid
		where c.oid in ('tidemark.transfers'::regclass, 'tidemark.contract_calls'::regclass)
		and attnum > 0 order by 1, 2`)...)
}

func TestResolvingABlockerLeavesWhatStaysHeldAlone(t *testing.T) {
	for _, order := range []projection.Order{projection.PerKey, projection.Strict} {
		t.Run(string(order), func(t *testing.T) {
			b := newFixture(t, 0)
			unknown := simulator.Tx{Source: alice, Ops: []simulator.Op{simulator.Unknown(27)}}
			b.Chain.Close(unknown, pay(alice, bob, "1"), unknown, unknown)
			for range 400 {
				b.Chain.Close(pay(alice, bob, "2"))
			}
			l := b.Listener(projecting(copying(b, order, "")), func(c *listener.Config) { c.Quarantine.Capacity = 10 })
			b.CatchUp(l)
			const held = `select md5(string_agg(xmin::text, '' order by id)) from tidemark.event_quarantine
				where paging_token > 3::bigint << 32`
			before := b.Rows(held)

			for blocker := int64(1); blocker <= 3; blocker++ {
				b.WantRows(held, before...)
				listing, err := l.Quarantine(t.Context(), quarantine.Filter{Reason: quarantine.Held}, 0, 1)
				holds := streamStatus(b, l).Holds
				if b.Must(
					err,
				); len(holds) != 1 || holds[0].BlockedBy != blocker || holds[0].Held < 400 ||
					listing.Entries[0].BlockedBy != blocker {
					t.Errorf(
						"with entry %d first, the holds are %+v and a held entry is %+v",
						blocker,
						holds,
						listing.Entries[0],
					)
				}
				b.WantRows(fmt.Sprint(`select state from tidemark.event_quarantine where id = `, blocker), "pending")
				if blocker == 3 {
					b.WantRows(`select sum(jsonb_array_length(detail->'entries')) from tidemark.audit_log`, "3")
				}
				_, err = l.Discard(t.Context(), quarantine.Request{IDs: []int64{blocker}, By: byTester})
				b.Must(err)
			}
			b.WantRows(`select count(*) from seen`, "401")
		})
	}
}

func TestAPageOfLargeEventsReadsNoMoreThanItGives(t *testing.T) {
	b := newFixture(t, 0)
	const events, size = 40, 1_000_000
	l := b.Listener(func(c *listener.Config) { c.Push.Enabled = true })
	for n := range events {
		_, err := l.Push(t.Context(), fmt.Appendf(
			nil,
			`{"contractId":"c","eventId":"e","sequence":%d,"timestamp":1,"type":"t","payload":{"text":%q}}`,
			n,
			strings.Repeat("-", size),
		))
		b.Must(err)
	}
	proxy, proxied := throughProxy(b)
	l = proxied.Listener()
	var rows atomic.Int64
	proxy.SetHook(func(m wire.Message) wire.Verdict {
		if m.Direction != wire.ToServer && m.Type == 'D' {
			rows.Add(1)
		}
		return wire.Pass
	})
	want := store.PageBytes/size + 1
	if page, err := l.Feed(
		t.Context(),
		listener.PushedStream,
		"",
		events,
		0,
	); len(page) != want ||
		rows.Load() != int64(want) {
		t.Errorf("the feed gave %d events of %d rows, want %d: %v", len(page), rows.Load(), want, err)
	}
	rows.Store(0)
	if page, err := l.History(t.Context(), "c", nil, events); len(page) != want || rows.Load() != int64(want) {
		t.Errorf("the history gave %d events of %d rows, want %d: %v", len(page), rows.Load(), want, err)
	}
}

func TestASchemaMayBeNamedByAUUID(t *testing.T) {
	b := newFixture(t, 5)
	const schema = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
	b.Chain.Close(pay(alice, bob, "1"), simulator.Tx{Ops: []simulator.Op{simulator.Unknown(27)}})
	b.CatchUp(
		b.Listener(projecting(copying(b, projection.AnyOrder, "")), func(c *listener.Config) { c.Schema = schema }),
	)
	b.WantRows(`select count(*) from "`+schema+`".transfers`, fmt.Sprint(b.Count("seen")))
	b.WantRows(`select count(*) from "`+schema+`".event_quarantine`, "1")
}

func TestAnEncodingThatWouldGarbleTextIsRefused(t *testing.T) {
	b := newFixture(t, 1)
	address, err := url.Parse(b.DatabaseURL)
	b.Must(err)
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&client_encoding=LATIN1", "&")
	for setting, databaseURL := range map[string]string{
		"client_encoding": address.String(),
		"server_encoding": pgtest.URLWith(t, "encoding 'LATIN1' locale 'C'"),
	} {
		l, err := listener.New(b.Connect(databaseURL), b.Config())
		b.Must(err)
		_, err = b.RunTo(l, listener.RunOptions{})
		wantError[*listener.UsageError](t, err, setting+" is LATIN1")
	}
}

func TestAHotStandbyGivesTheStatus(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	b := testbed.On(t, server.URL(), simulator.ChainOptions{Seed: 1})
	b.Chain.Grow(10)
	l := b.Listener()
	b.CatchUp(l)
	server.Demote()
	b.Pool.Reset()
	if s := streamStatus(
		b,
		l,
	); s.State != listener.Unknown || s.Applied != int64(b.Chain.Count()) ||
		s.Ledger != b.Chain.Latest() {
		t.Errorf("got %+v", s)
	}

	b.Start(l, listener.RunOptions{})
	b.Await("a daemon on it to say why it is unready", func() bool {
		return strings.Contains(fmt.Sprint(l.Ready(t.Context())), "leases cannot be renewed")
	})
}
