-- Retention, exclusions and erasure.

alter table installation add column retention double precision;  -- seconds; null keeps all

-- Visits that no stage takes in: those of one source, of one period, or of both.
create table exclusion (
    id integer generated always as identity primary key,
    experiment integer not null references experiment,
    source integer,
    since double precision,  -- seconds since 1970
    until double precision
);
create index on exclusion (experiment);

-- Visitors who were erased lately, so that a spool on another machine cannot bring them back.
create table forgotten (
    visitor bytea primary key,
    at timestamptz not null default now()
);

-- Erased visits that the learners have yet to drop from their buffers.
create table unlearn (
    experiment integer not null,
    visit bytea not null,
    primary key (experiment, visit)
);

-- Keyless sources that have gone over their allowance.
create table flood (
    experiment integer not null,
    source integer not null,
    visits integer not null,
    last timestamptz not null default now(),
    primary key (experiment, source)
);
