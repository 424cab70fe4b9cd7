-- name: add
insert into identity (visitor, experiment, visit)
select $1, * from unnest($2::integer[], $3::bytea[]) on conflict do nothing

-- name: visits_of
-- Every visit of these visitors. An id leads to a visit through `identity` or `assignment`, and
-- that visit to the others of the same browser through the first one, their `origin`.
-- `offset 0` keeps the planner from flattening the look-ups into joins over every partition, and
-- `experiment + 0` makes it use the index on `origin` and not the primary key.
-- A tied visit may still be in a spool, and then only its id tells when it began. So does the id of
-- a visit whose statement was held up for over $2 seconds, since `seen` is when that ended.
select known.visitor, known.experiment, coalesce(member.alias_of, member.id, known.visit),
    case when member.seen < made + $2::double precision then member.seen else made end,
    known.trusted
from (
    select visitor, experiment, visit, true as trusted from identity where visitor = any($1::bytea[])
    union all
    select visitor, experiment, visit, keyed from assignment where visitor = any($1::bytea[])
) known
left join lateral (
    select id, alias_of, origin, seen from visit
    where (experiment, id) = (known.experiment, known.visit) offset 0
) own on true
left join lateral (
    select id, alias_of, date_part('epoch', seen) as seen from (
        select own.id, own.alias_of, own.seen where own.origin is null
        union all
        select id, alias_of, seen from visit where (experiment, id) = (known.experiment, own.origin)
        union all
        select id, alias_of, seen from visit
        where origin = coalesce(own.origin, own.id) and experiment + 0 = known.experiment
    ) family offset 0
) member on true,
lateral (
    select ('x' || encode(substr(coalesce(member.id, known.visit), 1, 4), 'hex'))::bit(32)::bigint
) as _ (made)

-- name: with_orders
-- The customers of these visits who have an order under the id that goes with the visit.
select distinct i.experiment, i.visitor from unnest($1::bytea[], $2::text[]) as n (visit, id)
join identity i on i.visit = n.visit
where exists (select from visitor_event o where o.visitor = i.visitor and o.id = n.id)
    or exists (select from payment p where p.customer = i.visitor and p.id = n.id)
