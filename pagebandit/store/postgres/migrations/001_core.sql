-- Experiments, visits, events, and the trainer's work. Ids are explained in model/ids.py.

-- One row. The secret keys the hashes of visitor ids, so every service must share it.
create table installation (secret bytea not null);
insert into installation values (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

create table experiment (
    id integer generated always as identity (maxvalue 16777215) primary key,
    name text not null unique,
    version integer not null default 0,
    state text not null default 'running'
        check (state in ('running', 'paused', 'shipped', 'archived')),
    shipped bytea,  -- the page for everyone, while the state is 'shipped'
    currency text,  -- the declared one, or else the first that an event named
    revision bigint not null default 1,  -- rises with every change that a service must load
    created timestamptz not null default now()
);

create table definition (
    experiment integer not null references experiment,
    version integer not null,
    body json not null,  -- json, not jsonb: the order of keys matters
    applied timestamptz not null default now(),
    primary key (experiment, version)
);

create table history (
    id bigint generated always as identity primary key,
    experiment integer not null references experiment,
    at timestamptz not null default now(),
    author text not null,
    change text not null
);
create index on history (experiment, id);

-- Keeps a returning visitor on one page. The tables that requests write have no foreign keys,
-- which would cost a look-up and a row lock each.
create table assignment (
    experiment integer not null,
    step smallint not null,
    keyed boolean not null,
    visitor bytea not null,
    visit bytea not null,
    primary key (visitor, experiment, step, keyed)
);

create table visit (
    seen timestamptz not null,
    batch bigint not null,  -- its row in the queue
    experiment integer not null,
    definition integer not null,
    policy integer not null,  -- 0 until the group's learner has published
    group_probability real not null,
    probability real not null,  -- of the page, within the group
    source integer,  -- of a keyless caller, negated if over its allowance: service/influence.py
    step smallint not null,
    keyed boolean not null,
    awaits_display boolean not null,
    id bytea not null,
    visitor bytea not null,
    origin bytea,  -- the visitor's first visit, if this is a later one
    alias_of bytea,  -- the visit that this one, made while Postgres was away, repeats
    "group" text not null,
    page bytea not null,  -- a variant slot for each feature slot
    variant_probabilities bytea not null,  -- little-endian float32 for each variant slot
    context json not null,  -- a value for each field slot
    primary key (experiment, id)
) partition by range (id);
create index on visit (origin) where origin is not null;

-- Makes the partition for the UTC month that holds this second. Creating and then attaching it
-- takes a lock that lets decisions go on.
create function add_visit_partition(second bigint) returns void language plpgsql as $$
declare
    month timestamp := date_trunc('month', to_timestamp(second) at time zone 'UTC');
    name text := 'visit_' || to_char(month, 'YYYY_MM');
begin
    lock table only visit in share update exclusive mode;
    if not exists (
        select from pg_inherits join pg_class on oid = inhrelid
        where inhparent = 'visit'::regclass and relname = name
    ) then
        execute format('create table %I (like visit including all)', name);
        execute format(
            'alter table visit attach partition %I for values from (%L) to (%L)', name,
            substr(int8send(extract(epoch from month)::bigint), 5),
            substr(int8send(extract(epoch from month + interval '1 month')::bigint), 5));
    end if;
end $$;

create table event (
    seen timestamptz not null,
    happened timestamptz,
    value double precision,
    experiment integer not null,
    status smallint not null,  -- see model/outcomes.py
    keyed boolean not null,
    visit bytea not null,
    name text collate "C" not null,
    id text collate "C" not null,
    replaced double precision[],  -- its earlier values, by which a retry of an old call is known
    primary key (visit, experiment, keyed, name, id)
);

-- Ids that events named and that no visit has, so far.
create table unmatched (
    experiment integer not null,
    visit bytea not null,
    events integer not null,
    seen timestamptz not null default now(),
    primary key (experiment, visit)
);

-- The trainer's work. A row is written by the statement that stores its visits or events, and
-- deleted by the transaction that stores their effect. See store/queue.py.
create sequence batch;
create table queue (
    batch bigint not null,
    seen timestamptz not null,
    experiment integer not null,
    stage smallint not null,
    events boolean not null,  -- false: these visits are new; true: their events have changed
    visits bytea[] not null,
    primary key (batch, experiment, stage)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
alter table queue alter visits set storage external;  -- random ids do not compress
create index on queue (experiment, stage, events, seen);

-- For each stage, the outcome that it last took in, so that a correction is a difference.
-- A visit that never had an event needs no row.
create table outcome (
    experiment integer not null,
    visit bytea not null,
    taken bytea[] not null,  -- MessagePack, by stage
    primary key (experiment, visit)
) with (fillfactor = 70);

create table trainer (
    id uuid primary key,
    expires timestamptz not null
);

-- Every write of a trainer checks the epoch, which rises whenever the lease changes hands.
create table lease (
    experiment integer primary key references experiment,
    holder uuid,
    epoch bigint not null default 0
);

create table progress (
    experiment integer primary key references experiment,
    trained bigint not null default 0,
    loss double precision,
    definition integer not null default 0,  -- the version that the learners last published for
    outcome_window double precision not null default 86400  -- seconds, where the file gives none
);

create table checkpoint (
    experiment integer not null references experiment,
    step smallint not null,
    "group" text not null,
    strategy text not null,
    data bytea not null,
    primary key (experiment, step, "group")
);
alter table checkpoint alter data set storage external;

create table policy (
    experiment integer not null references experiment,
    step smallint not null,
    "group" text not null,
    version integer not null,  -- counts an experiment's publications
    trained bigint not null,
    published timestamptz not null default now(),
    data bytea not null,
    primary key (experiment, version, step, "group")
);
alter table policy alter data set storage external;

-- Which policy is served. After a rollback it is pinned, and the trainer leaves it alone.
create table serving (
    experiment integer not null references experiment,
    step smallint not null,
    "group" text not null,
    version integer not null,
    pinned boolean not null default false,
    primary key (experiment, step, "group")
);
