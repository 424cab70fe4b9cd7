-- Keys, the user's own customer ids, Stripe's payments, and faults in a site's setup.

create table key (
    id integer generated always as identity primary key,
    hash bytea not null unique,  -- SHA-256: a key is random, so it needs no slow hash
    name text not null,
    kind text not null check (kind in ('server', 'postback')),
    hint text not null,  -- its first characters
    parameters json not null,  -- a network's names for a postback's parameters
    statuses json not null,  -- and for its statuses
    created timestamptz not null default now(),
    revoked timestamptz
);

-- Further ids of visitors, hashed like those in `assignment`.
create table identity (
    visitor bytea not null,
    experiment integer not null,
    visit bytea not null,
    seen timestamptz not null default now(),
    primary key (visitor, experiment)
);

-- All that Stripe has said of a payment. Its messages come in any order, and a refund's does not
-- name the visit.
create table payment (
    id text primary key,
    visit text,
    customer bytea,  -- hashed like a visitor's id
    currency text not null,
    amount bigint not null,  -- in the currency's smallest unit
    refunded bigint not null,
    status smallint not null,  -- see model/outcomes.py
    seen timestamptz not null default now()
);
create index on payment (customer) where visit is null;

create table fault (
    experiment integer not null,  -- 0 where it cannot be told
    kind text not null,
    subject text not null,
    count bigint not null,
    last timestamptz not null default now(),
    primary key (experiment, kind, subject)
);
