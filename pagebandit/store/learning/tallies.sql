-- name: at
-- `offset 0` keeps the planner from merging the subquery into a join, so that each place is one
-- look-up in the primary key, and the experiment's other tallies are never read.
select n.part, n.segment, n.start, t.data
from unnest($2::smallint[], $3::text[], $4::bigint[]) as n (part, segment, start), lateral (
    select data from tally
    where (experiment, part, segment, start) = ($1, n.part, n.segment, n.start) offset 0
) t

-- name: save
insert into tally (experiment, part, segment, start, data)
select $1, * from unnest($2::smallint[], $3::text[], $4::bigint[], $5::bytea[])
on conflict (experiment, part, segment, start) do update set data = excluded.data, updated = now()

-- name: between
select start, data from tally
where (experiment, part, segment) = ($1, $2, $3) and start between greatest($4::bigint, 0) and $5
order by start

-- name: totals
-- The sums for all time (start -1) of some parts ($3), for one segment ($4) or all. A settled part
-- (2 and up) comes with its periods that start after a time ($2), which the caller subtracts.
select a.experiment, a.part, a.segment, a.data, array(
    select data from tally t
    where (t.experiment, t.part, t.segment) = (a.experiment, a.part, a.segment)
        and t.start > e.ripe and a.part >= 2
) from unnest($1::integer[], $2::bigint[]) as e (id, ripe), lateral (
    select * from tally
    where experiment = e.id and start = -1 and part = any($3::smallint[])
        and segment = coalesce($4, segment) offset 0
) a

-- name: segments
-- `+ 0` hides the primary key from the planner, which would walk every period by it. The partial
-- index holds only the sums for all time.
select segment from tally where experiment = $1 and start = -1 and part + 0 = 0

-- name: visits_with
-- The visits that have one of these values ($3) in its field's slot ($2), and those whose outcome
-- holds the bytes of an event's name ($4). It reads the whole experiment, which is seldom needed.
select id from unnest($2::integer[], $3::text[]) as n (slot, value), lateral (
    select id from visit where experiment = $1 and context ->> n.slot = n.value offset 0
) v
union
select visit from unnest($4::bytea[]) as n (name), lateral (
    select visit from outcome where experiment = $1
        and (position(n.name in taken[1]) > 0 or position(n.name in taken[3]) > 0) offset 0
) o
order by 1

-- name: origin
select min(start) from tally where (experiment, part, segment) = ($1, 0, '') and start >= 0

-- name: clear
-- Removes the periods from a time ($2) on, and returns the sums that the caller must work out again.
with gone as (delete from tally where experiment = $1 and start >= $2)
select part, segment, data from tally where experiment = $1 and start = -1

-- name: set_window
update progress set outcome_window = $2 where experiment = $1
