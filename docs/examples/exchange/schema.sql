create table wallets (account text primary key);

-- An asset is its code and its issuer. Anyone can issue the code USDC.
create table accepted_assets (asset text primary key);

-- A customer's reference is the memo or the muxed id that they were given.
create table customers (id bigint primary key, reference text not null unique);

create table credits (
    operation_id text not null,
    leg          integer not null,
    customer     bigint references customers, -- null: in suspense, for a person to assign
    asset        text not null,
    amount       numeric not null check (amount > 0),
    primary key (operation_id, leg)
);

create function refuse_change() returns trigger language plpgsql as $$
begin
    raise exception 'credits is append-only';
end $$;
create trigger append_only before update or delete or truncate on credits execute function refuse_change();
