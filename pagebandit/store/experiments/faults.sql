-- name: add
-- A fault that comes back after a quiet week is counted afresh.
insert into fault as f (experiment, kind, subject, count)
select * from unnest($1::integer[], $2::text[], $3::text[], $4::bigint[]) order by 1, 2, 3
on conflict (experiment, kind, subject) do update set
    count = excluded.count + case when f.last > now() - interval '7 days' then f.count else 0 end,
    last = now()

-- name: read
select kind, subject, count, date_part('epoch', last) from fault
where experiment = $1 and last > now() - interval '7 days' order by count desc, kind, subject
