-- name: add
-- Rows are locked in one order, so that two workers cannot deadlock. A worker may still hold counts
-- for an experiment that has just been deleted. Whoever adds to an experiment also drops its days
-- that are older than $5, and leaves those that another worker is dropping.
with expired as (
    delete from sighting where ctid = any(array(
        select ctid from sighting
        where experiment = any($1::integer[]) and day < div(extract(epoch from now())::numeric, 86400)::integer - $5::integer
        for update skip locked
    ))
)
insert into sighting as s (experiment, day, kind, subject, count)
select experiment, div(extract(epoch from now())::numeric, 86400)::integer, kind, subject, count
from unnest($1::integer[], $2::text[], $3::text[], $4::bigint[]) n (experiment, kind, subject, count)
where experiment in (select id from experiment) order by 1, 3, 4
on conflict (experiment, day, kind, subject) do update
    set count = s.count + excluded.count, last = now()

-- name: read
select kind, subject, day, count, date_part('epoch', last) from sighting where experiment = $1
