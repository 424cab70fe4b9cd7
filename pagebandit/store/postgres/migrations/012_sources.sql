-- What is left out or refused, the trainer's judgement of sources, and the learners' journal.

-- Counts by reason: see model/stats/dropped.py.
create table dropped (
    experiment integer not null,
    kind text not null,
    reason text not null,
    day integer not null,  -- UTC, counted from 1970
    count bigint not null,
    primary key (experiment, kind, reason, day)
) with (fillfactor = 70);

drop table flood;

-- The trainer's verdicts on sources are exclusions too, so that one command takes either back.
-- The states are explained in model/credit/exclusions.py.
alter table exclusion
    add column state text not null default 'excluded'
        check (state in ('excluded', 'set_aside', 'doubted', 'kept')),
    add column evidence text,
    add column at timestamptz not null default now();
create unique index on exclusion (experiment, source) where state <> 'excluded';

-- What each source's visits did: see model/credit/source_counts.py.
create table source (
    experiment integer not null,
    source integer not null,  -- or 0 for all keyed visits, and -1 for the pool of the others
    step smallint not null,
    notable boolean not null,  -- it has had some event often enough to be judged
    visits bigint not null,
    updated timestamptz not null default now(),
    counts bytea not null,  -- MessagePack
    primary key (experiment, step, source)
) with (fillfactor = 90);
create index on source (experiment, step) where notable;

-- The rounds of learning since an experiment's checkpoints: see store/learning/journal.py.
create table journal (
    experiment integer not null,
    id bigint generated always as identity,
    data bytea not null,
    primary key (experiment, id)
);

alter table progress
    add column recount boolean not null default false,  -- the trainer must count and learn afresh
    add column requeued timestamptz;  -- when its stored visits were last queued again

-- 0.1.0 negated the source of each visit that it would not learn from, and kept no counts of
-- sources or of what it left out. The sign is now ignored, and a recount makes up for the rest.
update progress set recount = true where experiment in (
    select experiment from visit
    where source is not null or awaits_display or alias_of is not null or "group" = 'imported'
    union select experiment from exclusion
);
