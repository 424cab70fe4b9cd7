-- What reports are made from, and the alerts that they raise.

-- See model/stats/tallying.py for the parts, and model/stats/tally.py for the data.
create table tally (
    experiment integer not null references experiment,
    part smallint not null,
    start bigint not null,  -- of the period, in seconds since 1970; -1 for the sum of them all
    updated timestamptz not null default now(),
    segment text collate "C" not null,  -- empty for everyone
    data bytea not null,
    primary key (experiment, part, segment, start)
) with (fillfactor = 50);
alter table tally alter data set storage external;
create index on tally (experiment) where start = -1;

-- A row outlives its alert, so that one which comes and goes is announced only once.
create table alert (
    experiment integer not null references experiment,
    name text not null,
    title text not null,
    message text not null,
    raised timestamptz not null default now(),
    cleared timestamptz,
    due timestamptz,  -- when to post it to the webhook; null once that is done
    attempts integer not null default 0,
    paused boolean not null default false,  -- it has paused the experiment, which it does once
    primary key (experiment, name)
);
