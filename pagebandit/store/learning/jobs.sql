-- name: request
-- Changes nothing if the job is due already, or ended within the last $3 seconds.
insert into job as j (experiment, step, due) values ($1, $2, now())
on conflict (experiment, step) do update set due = now(), attempts = 0
where j.due is null and ($3::double precision = 0 or j.finished <= now() - make_interval(secs => $3))

-- name: latest
select case
    when due is not null then case when attempts = 0 then 'waiting' else 'running' end
    when error is null then 'done' else 'failed' end,
    date_part('epoch', computed), error, result
from job where (experiment, step) = ($1, $2)

-- name: begin
-- Takes the job that has waited longest, among those of these experiments. It stays due until it
-- is finished, so one whose trainer was killed is begun again.
update job set attempts = attempts + 1 where (experiment, step) = (
    select experiment, step from job where experiment = any($1::integer[]) and due is not null
    order by due limit 1
) returning experiment, step, attempts

-- name: finish
-- A failure ($4) leaves the last result in place.
insert into job as j (experiment, step, finished, result, error, computed)
values ($1, $2, now(), $3, $4, case when $4::text is null then now() end)
on conflict (experiment, step) do update set
    due = null, finished = now(), error = excluded.error,
    result = coalesce(excluded.result, j.result), computed = coalesce(excluded.computed, j.computed)
