-- name: due
-- Of these experiments ($1), those with work in a stage ($2), given how long new visits wait ($3).
-- `order by seen limit 1` makes each test one step into the queue's index, however long the queue
-- is. A wait of 0 ignores the time, so that a clock which was put back holds nothing up.
select e.id from unnest($1::integer[], $3::double precision[]) as e (id, wait)
where (select true from queue where (experiment, stage, events) = (e.id, $2, true) order by seen limit 1)
    or (select e.wait = 0 or seen <= now() - make_interval(secs => e.wait)
        from queue where (experiment, stage, events) = (e.id, $2, false) order by seen limit 1)

-- name: next
-- The oldest rows of one kind ($3) that have waited for $4 seconds: at most $6 rows, and no further
-- row once they hold $5 visits.
select batch, visits from (
    select batch, seen, visits, sum(cardinality(visits)) over (order by seen rows unbounded preceding)
        - cardinality(visits) as before
    from (
        select batch, seen, visits from queue
        where (experiment, stage, events) = ($1, $2, $3) and seen <= case
            when $4::double precision = 0 then 'infinity' else now() - make_interval(secs => $4) end
        order by seen limit $6
    ) oldest
) rows where before < $5

-- name: finish
-- What the first stage is done with moves on to each of the later ones ($4).
with done as (
    delete from queue where batch = any($3::bigint[]) and (experiment, stage) = ($1, $2) returning *
)
insert into queue (batch, seen, experiment, stage, events, visits)
select batch, seen, experiment, later, events, visits from done, unnest($4::smallint[]) as later

-- name: postpone
-- Queues visits ($3) for a stage again, dated by their displays ($4). Those of one minute share a
-- row, which waits for the last of them.
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), to_timestamp(max(began)), $1, $2, false, array_agg(visit)
from unnest($3::bytea[], $4::double precision[]) as n (visit, began) group by floor(began / 60)

-- name: waiting
-- Of these batches, those that a stage has not taken in yet. One that is still in the first stage
-- has yet to reach the others.
select batch from queue where batch = any($3::bigint[]) and experiment = $1 and stage in (0, $2)

-- name: past
-- Of these visits, those that a stage has taken in, or whose visitor's first visit it may have.
-- `offset 0` keeps the planner from merging the subquery into a join, so each id is looked up in
-- its own month's partition alone. A subquery with `is null` is one look-up for each visit, where
-- `not exists` may be planned as a scan of the whole queue.
select n.id from unnest($3::bytea[]) as n (id), lateral (
    select batch, origin from visit where experiment = $1 and id = n.id offset 0
) v
where v.origin is not null or (
    select true from queue q where q.batch = v.batch and q.experiment = $1 and q.stage in (0, $2) limit 1
) is null

-- name: revisit_events
-- Queues every visit that has had an event, a thousand to a row.
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), $1, 0, true, array_agg(visit) from (
    select visit, row_number() over () / 1000 as part from outcome where experiment = $1
) numbered group by part

-- name: visits
-- The columns are the fields of `StoredVisit`. `offset 0` is explained at `past`. Sources that
-- 0.1.0 stored may be negated.
select v.* from unnest($2::bytea[]) as n (id), lateral (
    select id, origin, alias_of, step, date_part('epoch', seen), awaits_display, interruptions,
        batch, definition, abs(source), "group", group_probability, page, probability,
        variant_probabilities, context
    from visit where experiment = $1 and id = n.id offset 0
) v

-- name: followers
-- The later visits of the visitors whose first visits these are. `+ 0` hides the primary key from
-- the planner, which might else read the whole experiment by it instead of using `origin`'s index.
select id from visit where origin = any($2::bytea[]) and experiment + 0 = $1

-- name: events
select visit, keyed, name, id, value, status, date_part('epoch', seen), date_part('epoch', happened),
    currency
from event where visit = any($2::bytea[]) and experiment = $1

-- name: taken
select visit, taken[$2] from outcome where experiment = $1 and visit = any($3::bytea[])

-- name: save_taken
-- `taken` has an element for each stage, counted from 1 ($2). A new row has nulls before it.
insert into outcome as o (experiment, visit, taken)
select $1, visit, array_fill(null::bytea, array[$2::integer - 1]) || taken
from unnest($3::bytea[], $4::bytea[]) as n (visit, taken)
on conflict (experiment, visit) do update set taken[$2] = excluded.taken[$2]

-- name: save_unmatched
-- Clears the ids that have found their visits ($2), and notes those that have not ($3). An id with
-- only a display is noted with 0 events, since retention removes leftovers by this table.
with found as (delete from unmatched where experiment = $1 and visit = any($2::bytea[]))
insert into unmatched (experiment, visit, events)
select $1, * from unnest($3::bytea[], $4::integer[])
on conflict (experiment, visit) do update set events = excluded.events

-- name: backlog
select coalesce(sum(cardinality(visits)), 0) from queue
where experiment = $1 and stage in (0, $2) and not events

-- name: progress
select experiment, definition, outcome_window, recount from progress where experiment = any($1::integer[])
