-- name: is_news
-- A part of the next statements: whether a call (`excluded`) changes the stored event (`e`).
-- A status never moves back, and a value never returns up to one that it has had, because such a
-- call is a retry of an old one. Nothing changes once an event is rejected (2) or refunded (3).
e.status < 2 and (
    excluded.status > e.status
    or excluded.status = e.status and excluded.value is not null
        and excluded.value is distinct from e.value
        and (excluded.value > e.value and excluded.value = any(e.replaced)) is not true
)

-- name: merge
-- Another part: brings a stored event up to date. An order took place at the earliest time that
-- any call gives for it, in whatever order the calls arrive.
(status, value, currency, replaced, happened) = (
    select case when news then excluded.status else e.status end,
        case when priced then excluded.value else e.value end,
        case when priced and excluded.currency is not null then excluded.currency else e.currency end,
        case when priced and excluded.value <> e.value then e.value || e.replaced[:19] else e.replaced end,
        case when e.id = '' then e.happened else least(e.happened, excluded.happened) end
    from (select {is_news}) as call (news), lateral (select news and excluded.value is not null) as _ (priced)
)

-- name: insert
-- Stores and queues events, and returns the positions of those that are over a visit's cap.
-- The caller sorts them, so that workers take row locks in one order, and repeats no key.
-- `earlier` counts a visit's events before this one in the batch, which the count cannot see yet.
-- `new` is materialized so that the cap is counted once, although two parts read it.
-- A browser's event is never changed. A caller who names the visit of an event that we placed
-- has settled where it belongs.
with new as materialized (
    select n.*, not keyed and name <> $2 and (
        select count(*) + n.earlier >= $1 and not coalesce(bool_or((name, id) = (n.name, n.id)), false)
        from event e where (e.visit, e.experiment, e.keyed) = (n.visit, n.experiment, false)
    ) as capped
    from unnest(
        $4::bytea[], $5::integer[], $6::boolean[], $7::text[], $8::text[], $9::double precision[],
        $10::smallint[], $11::double precision[], $12::text[], $13::double precision[], $14::integer[]
    ) with ordinality as n (
        visit, experiment, keyed, name, id, value, status, happened, currency, order_seen, earlier, position
    )
), stored as (
    insert into event as e (visit, experiment, keyed, name, id, value, status, happened, seen, placed, currency)
    select visit, experiment, keyed, name, id, value, status, to_timestamp(happened),
        least(to_timestamp(coalesce(order_seen, $3)), now()), order_seen is not null,
        case when currency is not null then
            (select new.currency from experiment x where x.id = new.experiment and x.currency <> new.currency)
        end
    from new where not capped
    on conflict (visit, experiment, keyed, name, id) do update
    set {merge}, placed = e.placed and excluded.placed
    where e.keyed and (
        {is_news}
        or e.placed and not excluded.placed
        or e.id <> '' and excluded.happened < coalesce(e.happened, 'infinity')
    )
    returning experiment, visit
), queued as (
    insert into queue (batch, seen, experiment, stage, events, visits)
    select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from stored
    group by experiment
)
select position - 1 from new where capped

-- name: insert_displays
-- Does what `insert` does for browsers' displays, which are never capped or changed. Every visitor
-- of the snippet sends one, so they have this cheaper statement.
with stored as (
    insert into event (visit, experiment, keyed, name, id, status, seen)
    select visit, experiment, false, $1, '', 1, now()
    from unnest($2::bytea[], $3::integer[]) as n (visit, experiment)
    on conflict do nothing returning experiment, visit
)
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from stored group by experiment

-- name: adopt_currencies
-- An experiment whose file declares no currency takes the first that a keyed caller names.
update experiment e set currency = n.currency, revision = revision + 1
from unnest($1::integer[], $2::text[]) as n (id, currency) where e.id = n.id and e.currency is null

-- name: keyed
select visit, experiment, name, id, placed, value, status from event
where visit = any($1::bytea[]) and keyed order by seen

-- name: remove
-- The visits are queued, so that the trainer takes back what the events had earned.
with removed as (
    delete from event e
    using unnest($1::bytea[], $2::integer[], $3::text[], $4::text[]) as n (visit, experiment, name, id)
    where (e.visit, e.experiment, e.keyed, e.name, e.id) = (n.visit, n.experiment, true, n.name, n.id)
        and e.placed
    returning e.experiment, e.visit
)
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from removed group by experiment
