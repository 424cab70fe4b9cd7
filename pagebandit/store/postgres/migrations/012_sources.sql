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
