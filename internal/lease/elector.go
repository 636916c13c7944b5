package lease

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/ledger"
)

// Elector seeks and renews one process's leases.
type Elector struct {
	DB     ledger.Pool
	Holder string
}

// Bid is a stream that the process can lead.
type Bid struct {
	Stream     string
	Definition string         // a digest: a stream is only handed to a replica with the same
	Report     jsontext.Value // stored with the lease, if it is won
}

// Each statement below commits on its own, so a process that freezes between
// two of them holds no lock on a lease. Rows are locked in order of name.

// Seek renews the process's leases, takes those that have lapsed, and returns
// the streams that it leads.
func (e *Elector) Seek(ctx context.Context, bids []Bid) (leads map[string]bool, err error) {
	const seek = `
		with bid as (
			select * from unnest($3::text[], $4::text[], $5::text[]) b (stream, definition, report)
		), standing as (
			insert into tidemark.stream_candidates select stream, $1, definition, now() + $2::interval from bid order by 1
			on conflict (stream_name, holder) do update set definition = excluded.definition, expires_at = excluded.expires_at
		)
		insert into tidemark.stream_leases as l
		select stream, $1, now() + $2::interval, report::jsonb from bid
		where not exists (select from tidemark.stream_leases where stream_name = stream and holder <> $1 and expires_at > now())
		order by 1
		on conflict (stream_name) do update set holder = excluded.holder, expires_at = excluded.expires_at, report = excluded.report
		where l.holder = $1 or l.expires_at <= now()
		returning stream_name, (select holder from tidemark.stream_leases old where old.stream_name = l.stream_name)`
	var streams, definitions, reports []string
	for _, bid := range bids {
		streams, definitions, reports = append(streams, bid.Stream), append(definitions, bid.Definition), append(reports, string(bid.Report))
	}
	leads = map[string]bool{}
	var stream string
	var previous *string
	var sessions, ousted []string
	_, err = pgx.ForEachRow(e.DB.Query(ctx, seek, e.Holder, Term, streams, definitions, reports), []any{&stream, &previous}, func() error {
		leads[stream] = true
		sessions = append(sessions, sessionPrefix(e.DB.Schema(), stream))
		if previous != nil && *previous != e.Holder {
			ousted = append(ousted, sessionPrefix(e.DB.Schema(), stream)+*previous)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(leads) == 0 {
		return leads, nil
	}
	return leads, errors.Join(e.unblock(ctx, sessions, ousted), e.balance(ctx, len(leads)))
}

// unblock ends the transactions of leaders whose leases were just taken, and of
// any other writer that has frozen. No timeout of Postgres's own does so while
// the client is in COPY.
func (e *Elector) unblock(ctx context.Context, sessions, ousted []string) error {
	const terminate = `
		select pg_terminate_backend(pid) from pg_stat_get_activity(null)
		where datid = (select oid from pg_database where datname = current_database()) and xact_start is not null
		  and application_name ^@ any($1)
		  and (application_name ^@ any($2) or wait_event_type = 'Client' and state_change < now() -
		       case when strpos(application_name, $3) = 0 then $4::interval else $5::interval end)`
	_, err := e.DB.Exec(ctx, terminate, sessions, ousted, e.Holder, frozenAfter, ownFrozenAfter)
	return err
}

// balance hands one stream to a replica that leads at least two fewer. The
// pushed stream is no work for its leader, and does not count.
func (e *Elector) balance(ctx context.Context, leading int) error {
	const handOver = `
		with load as (
			select holder, count(*) streams from tidemark.stream_leases where expires_at > now() and stream_name <> 'pushed' group by 1
		), choice as (
			select theirs.stream_name, theirs.holder
			from tidemark.stream_leases l
			join tidemark.stream_candidates mine using (stream_name, holder)
			join tidemark.stream_candidates theirs using (stream_name, definition)
			left join load on load.holder = theirs.holder
			where l.holder = $1 and stream_name <> 'pushed' and theirs.expires_at > now() + $2::interval / 2
			  and coalesce(load.streams, 0) + 2 <= (select streams from load where holder = $1)
			order by coalesce(load.streams, 0), 1 limit 1
		)
		update tidemark.stream_leases l set holder = choice.holder, expires_at = now() + $2::interval
		from choice where l.stream_name = choice.stream_name and l.holder = $1`
	if leading < 2 {
		return nil
	}
	_, err := e.DB.Exec(ctx, handOver, e.Holder, Term)
	return err
}

// Resign gives up a stream at once, and leaves a last report of it.
func (e *Elector) Resign(ctx context.Context, stream string, report jsontext.Value) error {
	const resign = `
		with withdrawn as (
			delete from tidemark.stream_candidates where stream_name = $1 and (holder = $2 or expires_at < now() - interval '1 hour'))
		update tidemark.stream_leases set expires_at = now(), report = $3 where stream_name = $1 and holder = $2`
	_, err := e.DB.Exec(ctx, resign, stream, e.Holder, []byte(report))
	return err
}
