-- Slow analyses, one row for each step of an experiment. A job is due until its result or its
-- failure is stored, so one that a killed trainer began is begun again by the next.
create table job (
    experiment integer not null references experiment,
    step smallint not null,
    due timestamptz,  -- when it was asked for; null once it is over
    attempts smallint not null default 0,
    finished timestamptz,
    error text,
    computed timestamptz,
    result bytea,  -- JSON: see model/insights.py
    primary key (experiment, step)
);
