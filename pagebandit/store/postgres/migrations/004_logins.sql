-- Recent attempts at the dashboard's login, so that all workers and hosts share one limit.
create table login_attempt (
    source bytea primary key,  -- a keyed hash of the caller's network
    attempts integer not null,
    since timestamptz not null
);
create index on login_attempt (since);
