create table schema_migrations (
    version    integer primary key,
    applied_at timestamptz not null default now()
);

-- Keys use the "C" collation: they compare as bytes, which is fast and does not
-- change with the operating system's locale data.

------------------------------------------------------------------------ ledger

-- One row a stream. Every writer locks it first.
create table horizon_cursors (
    stream_name        text collate "C" primary key,
    kind               text not null check (kind in ('horizon', 'pushed', 'claimed')),
    paging_token       bigint not null default 0 check (paging_token >= 0),
    start_token        bigint not null default 0,
    network            text not null default '',
    -- The last operation seen, which the next request must return first.
    anchor_token       bigint not null default 0,
    anchor_hash        text not null default '',
    anchor_closed_at   timestamptz,
    -- The last ledger that was read whole.
    ledger             bigint not null default 0,
    ledger_closed_at   timestamptz,
    definition         jsonb,
    definition_version bigint not null default 0,
    -- Ordered projections that have missed backfilled events.
    rebuild_due        text[] not null default '{}',
    feed_position      bigint not null default 0,
    -- How far pruning has gone, along the chain and along the feed.
    pruned_token       bigint not null default 0,
    pruned_position    bigint not null default 0,
    pruned_fingerprint bytea,
    after_reset        boolean not null default false,
    retired_at         timestamptz,
    updated_at         timestamptz not null default now()
) with (fillfactor = 20);

create function refuse() returns trigger language plpgsql as $$
begin
    raise exception '%', tg_argv[0];
end $$;

create trigger only_forward before update on horizon_cursors for each row
    when (new.paging_token < old.paging_token or new.feed_position < old.feed_position)
    execute function refuse('a cursor only moves forward');

create table horizon_events (
    stream_name    text collate "C" not null,
    operation_id   text collate "C" not null,
    paging_token   bigint not null,
    schema_version bigint not null,
    feed_position  bigint,
    recorded_at    timestamptz not null default now(),
    type           text not null,
    status         text not null,
    contract_id    text collate "C", -- pushed events only
    fingerprint    bytea not null,
    payload        json not null,
    primary key (stream_name, operation_id),
    constraint applied_means_fed check (
        case when feed_position is null then status in ('quarantined', 'discarded') else status = 'applied' end)
);
-- The conditions keep the planner from using these two for a look-up by id,
-- which it would consider for a stream that its statistics have not seen yet.
create unique index horizon_events_feed on horizon_events (stream_name, feed_position) where feed_position is not null;
create index horizon_events_chain on horizon_events (stream_name, paging_token) where paging_token is not null;
create index horizon_events_history on horizon_events (contract_id, stream_name, paging_token, operation_id)
    where contract_id is not null;

-- What is left of a pruned pushed event, so that it is never applied again.
create table pruned_events (
    stream_name  text collate "C" not null,
    operation_id text collate "C" not null,
    fingerprint  bytea not null,
    primary key (stream_name, operation_id)
);

create table event_rejections (
    id            bigint generated always as identity primary key,
    stream_name   text collate "C" not null,
    operation_id  text collate "C" not null,
    code          text not null,
    detail        text not null,
    fingerprint   bytea not null,
    payload       json,
    count         bigint not null,
    first_seen_at timestamptz not null default now(),
    last_seen_at  timestamptz not null default now(),
    unique (stream_name, operation_id, code, fingerprint)
);
create index event_rejections_by_code on event_rejections (stream_name, code, id);

-- Each writer's last commit, by which it recognises a commit whose answer was lost.
create table commit_marks (
    writer   text collate "C" primary key,
    mark     bigint not null,
    moved_at timestamptz not null default now()
) with (fillfactor = 20);

-- Operations in (after_token, through_token] were skipped on an operator's word.
create table stream_gaps (
    stream_name   text collate "C" not null,
    after_token   bigint not null,
    through_token bigint not null check (through_token > after_token),
    reason        text not null,
    accepted_at   timestamptz not null default now(),
    primary key (stream_name, after_token)
);

create table audit_log (
    id          bigint generated always as identity primary key,
    at          timestamptz not null default now(),
    stream_name text collate "C" not null,
    actor       text not null,
    action      text not null,
    reason      text not null,
    detail      jsonb not null
);
create index audit_log_by_stream on audit_log (stream_name, id);
create trigger append_only before update or delete or truncate on audit_log
    execute function refuse('the audit log is append-only');

-------------------------------------------------------------------- quarantine

create table event_quarantine (
    id           bigint generated always as identity primary key,
    stream_name  text collate "C" not null,
    operation_id text collate "C" not null,
    paging_token bigint not null,
    type         text collate "C" not null,
    contract_id  text collate "C",
    order_key    text collate "C" not null,
    reason       text collate "C" not null,
    detail       text not null,
    state        text collate "C" not null default 'pending'
        check (state in ('pending', 'evicted', 'exhausted', 'superseded', 'replayed', 'discarded')),
    attempts     integer not null default 0,
    blocked_by   bigint,
    backfilled   boolean not null default false,
    created_at   timestamptz not null default now(), -- carried over when a replay fails
    resolved_at  timestamptz,
    check ((resolved_at is null) = (state in ('pending', 'evicted', 'exhausted')))
);
create unique index event_quarantine_open on event_quarantine (stream_name, operation_id) where resolved_at is null;
create index event_quarantine_chain on event_quarantine (stream_name, paging_token, id) where resolved_at is null;
create index event_quarantine_keys on event_quarantine (stream_name, order_key, paging_token) where resolved_at is null;
create index event_quarantine_holds on event_quarantine (stream_name, blocked_by) where resolved_at is null and blocked_by is not null;
create index event_quarantine_resolved on event_quarantine (stream_name, resolved_at) where resolved_at is not null;
create index event_quarantine_by_state on event_quarantine (stream_name, state, created_at, id);
create index event_quarantine_by_type on event_quarantine (stream_name, state, type, created_at, id) where resolved_at is null;
create index event_quarantine_by_reason on event_quarantine (stream_name, state, reason, created_at, id) where resolved_at is null;
create index event_quarantine_by_contract on event_quarantine (stream_name, state, contract_id, created_at, id)
    where resolved_at is null and contract_id is not null;

-- Kept by the triggers below, so that counting never reads the entries.
create table quarantine_counts (
    stream_name text collate "C" not null,
    state       text collate "C" not null,
    reason      text collate "C" not null,
    entries     bigint not null,
    primary key (stream_name, state, reason)
) with (fillfactor = 20);

create function count_quarantine() returns trigger language plpgsql set search_path from current as $$
begin
    insert into quarantine_counts as c
    select stream_name, state, reason, count(*) * tg_argv[0]::int from changed group by 1, 2, 3
    on conflict (stream_name, state, reason) do update set entries = c.entries + excluded.entries;
    return null;
end $$;

create trigger count_inserted after insert on event_quarantine
    referencing new table as changed execute function count_quarantine('1');
create trigger count_updated_from after update on event_quarantine
    referencing old table as changed execute function count_quarantine('-1');
create trigger count_updated_to after update on event_quarantine
    referencing new table as changed execute function count_quarantine('1');
create trigger count_deleted after delete on event_quarantine
    referencing old table as changed execute function count_quarantine('-1');

------------------------------------------------------------------- projections

create table transfers (
    stream_name      text collate "C" not null,
    operation_id     text collate "C" not null,
    leg              integer not null,
    from_account     text,
    to_account       text,
    to_muxed_id      numeric(20),
    asset            text not null,
    amount           numeric not null,
    memo_type        text not null,
    memo             text,
    memo_bytes       bytea,
    type             text not null,
    kind             text not null,
    transaction_hash text not null,
    closed_at        timestamptz not null,
    primary key (stream_name, operation_id, leg)
);

create table contract_calls (
    stream_name      text collate "C" not null,
    operation_id     text collate "C" not null,
    contract_id      text not null,
    function         text not null,
    schema_version   bigint,
    args             jsonb not null,
    source_account   text not null,
    transaction_hash text not null,
    closed_at        timestamptz not null,
    primary key (stream_name, operation_id)
);

create table bonds (
    stream_name  text collate "C" not null,
    operation_id text collate "C" not null,
    paging_token bigint not null,
    contract_id  text not null,
    identity     text collate "C" not null,
    amount       numeric not null,
    duration     numeric not null,
    closed_at    timestamptz not null,
    primary key (stream_name, operation_id)
);

create table identities (
    stream_name   text collate "C" not null,
    address       text collate "C" not null,
    bonded_amount numeric not null,
    bond_duration numeric not null,
    bond_start    timestamptz not null,
    first_token   bigint not null,
    last_token    bigint not null,
    primary key (stream_name, address)
);

-- Users' SQL runs through this function, inside which Postgres refuses COMMIT,
-- ROLLBACK and SAVEPOINT.
create function run_projection(script text) returns void language plpgsql as $$
begin
    execute script;
end $$;

create table watched_accounts (
    stream_name text collate "C" not null,
    account     text collate "C" not null,
    primary key (stream_name, account),
    constraint account_is_an_upper_case_g_c_or_m_address check (
        account ~ '^[GCM][A-Z2-7]+$' and octet_length(account) = case when account like 'M%' then 69 else 56 end)
);

-------------------------------------------------------------------------- feed

-- A position names its event, so that it cannot be mistaken for another's.
create function feed_token(feed_position bigint, fingerprint bytea) returns text language sql immutable as $$
    select feed_position::text || '-' || encode(substr(fingerprint, 1, 8), 'hex')
$$;

create function feed(stream text, after text default null, max_events integer default 1000)
    returns table (
        resume_token text, feed_position bigint, operation_id text, paging_token bigint,
        type text, schema_version bigint, payload json)
    language plpgsql stable set search_path from current as $$
declare
    head   horizon_cursors;
    reached bigint;
    named  bytea;
begin
    select * into head from horizon_cursors c where c.stream_name = stream;
    if not found then
        raise exception 'there is no stream %', quote_literal(stream) using errcode = 'TM404';
    end if;

    if coalesce(after, '') = '' then
        reached := head.pruned_position;
    elsif after !~ '^[0-9]{1,18}-[0-9a-f]{16}$' then
        raise exception 'a feed position is the resume_token of an event, such as 17-9f86d081884c7d65' using errcode = 'TM400';
    else
        reached := split_part(after, '-', 1);
        if reached < head.pruned_position then
            raise exception 'the events after position % were pruned', reached using errcode = 'TM410';
        end if;
        select e.fingerprint into named from horizon_events e where e.stream_name = stream and e.feed_position = reached;
        if reached = head.pruned_position then
            named := head.pruned_fingerprint;
        end if;
        if feed_token(reached, named) is distinct from after then
            raise exception 'position % no longer names the same event: the database was restored or the stream reset', reached
                using errcode = 'TM409';
        end if;
    end if;

    return query
        select feed_token(e.feed_position, e.fingerprint), e.feed_position, e.operation_id::text collate "default",
               e.paging_token, e.type, e.schema_version, e.payload
        from horizon_events e
        where e.stream_name = stream and e.feed_position > reached and e.feed_position <= reached + max_events
        order by e.feed_position;
end $$;

-- Webhooks, and any reader that wants pruning to wait for it.
create table feed_readers (
    stream_name  text collate "C" not null,
    name         text collate "C" not null,
    resume_token text not null default '' check (resume_token ~ '^([0-9]{1,18}-[0-9a-f]{16})?$'),
    position     bigint generated always as (coalesce(nullif(split_part(resume_token, '-', 1), '')::bigint, 0)) stored,
    problem      text not null default '',
    primary key (stream_name, name)
);

---------------------------------------------------------------------- replicas

-- These two are unlogged: they only save work, a renewal should not wait for
-- the disk, and after a crash nobody does lead.
create unlogged table stream_leases (
    stream_name text collate "C" primary key,
    holder      text collate "C" not null,
    expires_at  timestamptz not null,
    report      jsonb
) with (fillfactor = 20);

create unlogged table stream_candidates (
    stream_name text collate "C" not null,
    holder      text collate "C" not null,
    definition  text not null,
    expires_at  timestamptz not null,
    primary key (stream_name, holder)
) with (fillfactor = 20);
