-- A visit earns only while its page is the last that the visitor saw: see model/credit/exposures.py.

-- Seconds since 1970 at which the visitor was given a page of the stopped experiment, and their
-- own page again, by turns.
alter table visit add column interruptions double precision[];

-- Earlier events were credited by another rule, so the trainer works their outcomes out again.
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from (
    select experiment, visit, row_number() over (partition by experiment) / 1000 as part
    from (select distinct experiment, visit from event where name <> 'display') eventful
    where (experiment, visit) in (select experiment, visit from outcome)
) numbered group by experiment, part;

-- Displays that named no visit were not noted, and so never expired.
insert into unmatched (experiment, visit, events, seen)
select experiment, visit, 0, min(seen) from event e
where name = 'display' and experiment <> 0
    and not exists (select from visit v where (v.experiment, v.id) = (e.experiment, e.visit))
group by experiment, visit
on conflict do nothing;
