-- name: add
-- Every writer takes its rows in the same order, so that two of them cannot deadlock.
insert into dropped as d
select experiment, kind, reason, coalesce(day, floor(date_part('epoch', now()) / 86400)), count
from unnest($1::integer[], $2::text[], $3::text[], $4::integer[], $5::bigint[])
    as n (experiment, kind, reason, day, count)
order by 1, 2, 3, 4
on conflict (experiment, kind, reason, day) do update set count = d.count + excluded.count
