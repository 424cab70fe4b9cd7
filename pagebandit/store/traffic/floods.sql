-- name: add
-- A source that has been quiet for a day starts again from nothing.
insert into flood as f select * from unnest($1::integer[], $2::integer[], $3::integer[]) order by 1, 2
on conflict (experiment, source) do update set last = now(),
    visits = excluded.visits + case when f.last > now() - interval '1 day' then f.visits else 0 end
