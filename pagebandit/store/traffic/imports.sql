-- name: import
-- Stores the visits that are not there yet, and their conversions, and returns their number. They
-- are queued for learning alone, so no report counts them. `is true` keeps `in` a hashed subplan,
-- where a join planned for few rows would compare every pair.
with new as materialized (
    select * from unnest(
        $6::bytea[], $7::double precision[], $8::smallint[], $9::bytea[], $10::real[], $11::text[],
        $12::boolean[], $13::double precision[], $14::double precision[]
    ) as n (id, seen, step, page, probability, context, converted, value, lag)
), numbered as materialized (
    select nextval('batch') as batch
), stored as (
    insert into visit (
        seen, batch, experiment, step, definition, id, visitor, keyed, awaits_display,
        "group", group_probability, policy, page, probability, variant_probabilities, context
    )
    select to_timestamp(seen), batch, $1, step, $2, id, id, true, false,
        $3, 1, 0, page, probability, $5, context::json
    from new, numbered order by id on conflict do nothing returning id, seen, batch
), conversions as (
    insert into event (visit, experiment, keyed, name, id, value, status, seen)
    select id, $1, true, $4, '', nullif(value, 0), 1, to_timestamp(seen + lag)
    from new where converted and (id in (select id from stored)) is true
    on conflict do nothing
), queued as (
    insert into queue (batch, seen, experiment, stage, events, visits)
    select batch, max(seen), $1, 1, false, array_agg(id) from stored group by batch
)
select count(*) from stored

-- name: contexts
-- Of those of the visits that exist. `offset 0` keeps the planner from merging the subquery into a
-- join, so that each id is looked up in its own month's partition alone.
select id, context from unnest($2::bytea[]) as n (id), lateral (
    select context::text from visit v where (v.experiment, v.id) = ($1, n.id) offset 0
) found

-- name: after
-- The next ids of an experiment's own visits, which are in order of time to the second.
select id from visit where experiment = $1 and id > $2 and "group" <> $3 order by id limit $4
