-- name: offered
-- A part of the next statements: the arrays of `NewVisit`'s fields, as rows.
select * from unnest(
    $5::bytea[], $6::bytea[], $7::boolean[], $8::boolean[], $9::integer[], $10::bytea[],
    $11::text[], $12::real[], $13::integer[], $14::bytea[], $15::real[], $16::bytea[], $17::text[]
) as n (
    id, visitor, keyed, awaits_display, source, origin,
    "group", group_probability, policy, page, probability, variant_probabilities, context
)

-- name: as_offered
-- Another part: the columns that are stored just as they come.
id, visitor, keyed, awaits_display, source, "group", group_probability, policy, page, probability,
variant_probabilities

-- name: insert
-- Stores the visits whose visitors have no page yet, queues them, and returns the ids of the rest.
-- The caller sorts by visitor, so that two workers take their locks in the same order.
-- A keyed caller takes over a visit that a browser made, and never the other way round. So
-- a keyed visit is not stored if its visitor has a keyless one.
-- Two forms here hold the planner to one way, since the plan is made once, for few rows. A subquery
-- with `is null` is one look-up for each visitor, where `not exists` may become a scan. `is true`
-- keeps `in` a hashed subplan, where a join would compare every pair.
with new as materialized ({offered}), won as (
    insert into assignment (experiment, step, keyed, visitor, visit)
    select $1, $2, keyed, visitor, id from new
    where not keyed or (
        select true from assignment a
        where (a.visitor, a.experiment, a.step, a.keyed) = (new.visitor, $1, $2, false)
    ) is null
    on conflict do nothing returning visit
), queued as (
    insert into queue (batch, seen, experiment, stage, events, visits)
    select nextval('batch'), least(to_timestamp($4), now()), $1, 0, false, array_agg(visit)
    from won having count(*) > 0 returning batch, seen
), stored as (
    insert into visit (seen, batch, experiment, step, definition, origin, context, {as_offered})
    select seen, batch, $1, $2, $3, origin, context::json, {as_offered}
    from queued, new where (id in (select visit from won)) is true
)
select id from new where id not in (select visit from won)

-- name: insert_aliases
-- Stores spooled visits whose visitors turned out to have one already. They are never counted, but
-- their events are credited to that visit.
with new as ({offered}), number as (
    select nextval('batch') as batch, least(to_timestamp($4), now()) as seen
), stored as (
    insert into visit (seen, batch, experiment, step, definition, origin, alias_of, context, {as_offered})
    select seen, batch, $1, $2, $3, first.origin, first.visit, context::json, {as_offered}
    from number, new n, lateral (
        select a.visit, coalesce(v.origin, v.id) as origin
        from assignment a join visit v on (v.experiment, v.id) = ($1, a.visit)
        where (a.visitor, a.experiment, a.step) = (n.visitor, $1, $2) and a.keyed <= n.keyed
        order by a.keyed desc limit 1
    ) first
    on conflict do nothing returning id
)
insert into queue (batch, seen, experiment, stage, events, visits)
select batch, seen, $1, 0, false, array_agg(id) from number, stored group by batch, seen

-- name: add_partition
select add_visit_partition($1)

-- name: assigned
-- The columns are the fields of `Assigned`. `offset 0` keeps the planner from merging a subquery
-- into a join, so each visit is looked up by its id, in its own month's partition alone. A first
-- visit that retention has dropped is dated 0.
select a.visitor, a.keyed, v.* from unnest($2::bytea[]) as n (visitor), lateral (
    select * from assignment a where a.visitor = n.visitor and a.experiment = $1 offset 0
) a, lateral (
    select id, step, definition, origin, "group", group_probability, page, awaits_display,
        coalesce(cardinality(interruptions), 0) % 2 = 1,
        date_part('epoch', case when origin is null then seen else coalesce(
            (select seen from visit where experiment = $1 and id = own.origin), 'epoch') end),
        date_part('epoch', now())
    from visit own where experiment = $1 and id = a.visit offset 0
) v

-- name: add_turn
-- A part of the next two statements. `interruptions` holds the times at which a visitor left their
-- page and came back to it, by turns, so a visit is interrupted while it holds an odd number.
-- A time from the spool ($2) may be older than events that the trainer has taken in already.
turned as (
    update visit set interruptions = interruptions || greatest(
        interruptions[cardinality(interruptions)], least($2, date_part('epoch', now())))
    where experiment = $1 and id = any((select ids from wanted)::bytea[])
        and coalesce(cardinality(interruptions), 0) % 2 = (select parity from wanted)
    returning id
)
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), $1, 0, true, array_agg(id) from turned having count(*) > 0

-- name: interrupt
-- Interrupts these visitors' visits, of every step. A keyless caller reaches no keyed visit.
with wanted as (
    select array_agg(visit) as ids, 0 as parity
    from unnest($3::bytea[], $4::boolean[]) as n (visitor, keyed), lateral (
        select visit from assignment a
        where a.visitor = n.visitor and a.experiment = $1 and a.keyed <= n.keyed offset 0
    ) theirs
), {add_turn}

-- name: resume
with wanted as (select $3::bytea[] as ids, 1 as parity), {add_turn}

-- name: visitor_of
select visitor from visit where (experiment, id) = ($1, $2)

-- name: release
-- Frees visitors for a new page, unless another worker has given them one meanwhile. The inner
-- query locks the rows in order of visitor, as `insert` does, which a plain delete cannot promise.
delete from assignment where ctid = any(array(
    select ctid from assignment
    where visitor = any($2::bytea[]) and experiment = $1 and visit = any($3::bytea[])
    order by visitor, step, keyed for update
))
