-- name: insert
-- Stores and queues events, and returns the positions of those that are over a visit's cap.
-- The caller sorts them and repeats no key. A browser's event is never changed. A keyed one is,
-- unless its status would move back, or its value back up to one that it has had: those are retries.
with new as materialized (
    select n.*, not keyed and name <> $2 and (
        select count(*) + n.earlier >= $1 and not coalesce(bool_or((name, id) = (n.name, n.id)), false)
        from event e where (e.visit, e.experiment, e.keyed) = (n.visit, n.experiment, false)
    ) as capped
    from unnest(
        $4::bytea[], $5::integer[], $6::boolean[], $7::text[], $8::text[],
        $9::double precision[], $10::smallint[], $11::double precision[], $12::integer[]
    ) with ordinality as n (visit, experiment, keyed, name, id, value, status, happened, earlier, position)
), stored as (
    insert into event as e (visit, experiment, keyed, name, id, value, status, happened, seen)
    select visit, experiment, keyed, name, id, value, status, to_timestamp(happened),
        least(to_timestamp($3), now())
    from new where not capped
    on conflict (visit, experiment, keyed, name, id) do update set
        status = excluded.status,
        value = coalesce(excluded.value, e.value),
        replaced = case when excluded.value <> e.value then e.value || e.replaced[:19] else e.replaced end
    where e.keyed and e.status < 2 and (
        excluded.status > e.status
        or excluded.status = e.status and excluded.value is not null
            and excluded.value is distinct from e.value
            and (excluded.value > e.value and excluded.value = any(e.replaced)) is not true
    )
    returning experiment, visit
), queued as (
    insert into queue (batch, seen, experiment, stage, events, visits)
    select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from stored
    group by experiment
)
select position - 1 from new where capped

-- name: insert_displays
-- What `insert` does for browsers' displays, which are never capped or changed. Every visitor of
-- the snippet sends one, so they have this cheaper statement.
with stored as (
    insert into event (visit, experiment, keyed, name, id, status, seen)
    select visit, experiment, false, $1, '', 1, now()
    from unnest($2::bytea[], $3::integer[]) as n (visit, experiment)
    on conflict do nothing returning experiment, visit
)
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from stored group by experiment
