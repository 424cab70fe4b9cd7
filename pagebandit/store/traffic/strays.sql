-- name: date
-- Dates these visitors' strays by the later of two clocks: Postgres's and the service's ($2). A
-- spooled visit is dated by a service, and must not seem the younger because one clock was behind.
update event set happened = greatest(seen, to_timestamp($2)) where ctid = any(array(
    select ctid from event where visit = any($1::bytea[]) and keyed and happened is null
    for update skip locked
))

-- name: adoptable
-- Events that are kept under these visitors' hashes, each with the visit that came before it.
-- That may be an alias, if the visitor returned while their first visit was still in a spool.
-- A visit's id begins with the second that it was made, which may be long before Postgres saw it.
select distinct on (e.visit, a.experiment, e.name, e.id)
    e.visit, e.experiment, a.visit, a.experiment, e.name, e.id, e.value, e.status,
    date_part('epoch', coalesce(e.happened, e.seen))
from event e
join assignment a on a.visitor = e.visit and e.experiment in (0, a.experiment)
join visit v on (v.experiment, v.id) = (a.experiment, a.visit)
where e.visit = any($1::bytea[]) and e.keyed and (coalesce(e.happened, e.seen) >= v.seen or exists (
    select from (
        select v.id union all
        select id from visit where origin = coalesce(v.origin, v.id) and alias_of = v.id
    ) made
    where substr(id, 1, 4) <= substr(int8send(date_part('epoch', coalesce(e.happened, e.seen))::bigint), 5)))
order by e.visit, a.experiment, e.name, e.id, a.keyed desc, a.step desc

-- name: remove
with removed as (
    delete from event e using unnest($1::bytea[], $2::integer[], $3::text[], $4::text[]) as n (visit, experiment, name, id)
    where (e.visit, e.experiment, e.keyed, e.name, e.id) = (n.visit, n.experiment, true, n.name, n.id)
    returning e.experiment, e.visit
)
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from removed group by experiment
