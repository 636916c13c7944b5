//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

// hold runs SQL in a transaction that keeps its locks until release is called.
func (f *fixture) hold(sql string) (release func()) {
	f.Helper()
	tx, err := f.Pool.Begin(f.Context())
	f.Must(err)
	release = func() { _ = tx.Rollback(context.Background()) } // fails only when it is repeated
	f.Cleanup(release)
	_, err = tx.Exec(f.Context(), sql)
	f.Must(err)
	return release
}

// waitingLocks selects the locks that sessions of the test's database wait for.
const waitingLocks = `pg_locks join pg_stat_activity using (pid) where datname = current_database() and not granted`

// releasedDatabase returns a fixture in which the release has read one ledger of transfers.
func releasedDatabase(t *testing.T) *fixture {
	f := newFixture(t)
	f.configure(oneStream())
	f.moveMoney()
	f.released().succeed("run", "--end-cursor", f.tip())
	return f
}

func TestConfigCheckLeavesAReleasedDatabaseAlone(t *testing.T) {
	t.Parallel()
	f := releasedDatabase(t)
	const catalog = `
		select relname, xmin from pg_class where relnamespace = 'tidemark'::regnamespace
		union all select proname, xmin from pg_proc where pronamespace = 'tidemark'::regnamespace order by 1`
	rows, objects := f.Snapshot(), f.Rows(catalog)

	// These are the locks of a daemon in mid-commit. A check that could block one would have to wait for them.
	tables := f.Rows(`select string_agg('tidemark.' || tablename, ', ')
		from pg_tables where schemaname = 'tidemark'`)[0]
	f.hold(`lock ` + tables + `, public.receipts, public.seen in row exclusive mode;
		select from tidemark.horizon_cursors for update`)
	check := f.Spawn("config", "check", "--config", f.config)
	f.Await("the check to end", func() bool {
		require.Zero(t, f.Count(waitingLocks), "the check waits for a lock")
		return check.Exited()
	})
	require.Zero(t, check.Code())
	require.Equal(t, rows, f.Snapshot())
	require.Equal(t, objects, f.Rows(catalog))
}

func TestAMigrationThatWaitsForAReaderLetsTheReleaseCommit(t *testing.T) {
	t.Parallel()
	f := releasedDatabase(t)
	old := f.released().start()
	endDump := f.hold(`lock tidemark.transfers in access share mode`)

	// Postgres queues every later user of a table behind a migration that waits for it.
	migrate := f.Spawn("migrate", "--config", f.config)
	for i := range 3 {
		f.Await("the migration to wait", func() bool {
			return f.Count(waitingLocks+` and mode = 'AccessExclusiveLock'`) > 0
		})
		f.moveMoney()
		old.wantPush(pushedEvent(i, 1, `{}`), "applied")
		f.AwaitTip(testbed.Stream)
	}
	require.False(t, migrate.Exited())
	require.False(t, f.migrated())

	endDump()
	f.Await("the migration to end", migrate.Exited)
	require.Zero(t, migrate.Code())
	require.Zero(t, f.Count(unrepaired))
}

func TestAnInterruptedMigrationResumes(t *testing.T) {
	t.Parallel()
	f := releasedDatabase(t)
	const copies = 10_000 // of the ledger, each in a ledger of its own
	f.Exec(fmt.Sprintf(`
		create temp table copies on commit drop as select n, n::bigint << 32 as shift from generate_series(1, %[1]d) n;
		insert into tidemark.horizon_events
		select stream_name, (paging_token + shift)::text, paging_token + shift, schema_version,
		       feed_position + 7 * n, recorded_at, type, status, contract_id, fingerprint, payload
		from tidemark.horizon_events, copies;
		insert into tidemark.transfers
		select stream_name, (operation_id::bigint + shift)::text, leg, from_account, to_account, to_muxed_id,
		       asset, amount, memo_type, memo, memo_bytes, type, kind, transaction_hash, closed_at
		from tidemark.transfers, copies;
		update tidemark.horizon_cursors
		set paging_token = paging_token + (%[1]d::bigint << 32), ledger = ledger + %[1]d,
		    feed_position = 7 * (%[1]d + 1)`, copies))

	// The repair gets stuck at a row in the middle, so that it cannot end before it is interrupted.
	middle := f.Rows(`select operation_id from tidemark.transfers order by 1 offset $1 limit 1`, 7*copies/2)[0]
	f.Exec(`
		create function public.wait() returns trigger language plpgsql
			as 'begin perform pg_advisory_xact_lock(1); return new; end';
		create trigger wait before update on tidemark.transfers for each row
			when (old.operation_id = '` + middle + `') execute function public.wait()`)
	unstick := f.hold(`select pg_advisory_xact_lock(1)`)
	migrate := f.Spawn("migrate", "--config", f.config)
	f.Await("the repair to get stuck", func() bool { return f.Count(waitingLocks+` and locktype = 'advisory'`) > 0 })
	f.Exec(`create table public.repaired as
		select operation_id, xmin::text as written from tidemark.transfers where paging_token is not null`)
	require.Positive(t, f.Count(`public.repaired`), "each step commits by itself")
	f.Must(migrate.Process.Signal(os.Interrupt))
	require.NotZero(t, migrate.Code())
	unstick()

	f.succeed("migrate")
	require.Zero(t, f.Count(unrepaired))
	require.Zero(t, f.Count(`tidemark.transfers t join public.repaired using (operation_id)
		where t.xmin::text <> written`), "rows written twice")
	f.WantRows(`select count(*), trim_scale(sum(sent_amount)) from tidemark.transfers`,
		fmt.Sprintf("%d|%.1f", 7*(copies+1), 75.7*(copies+1)))
}
