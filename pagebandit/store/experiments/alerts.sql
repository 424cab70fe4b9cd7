-- name: record
-- Raises the failing checks ($1 to $4). One that cleared less than $5 seconds ago just goes on.
-- The webhook waits $6 seconds, in which a passing fault clears.
insert into alert as a (experiment, name, title, message, due)
select *, now() + make_interval(secs => $6)
from unnest($1::integer[], $2::text[], $3::text[], $4::text[]) order by 1, 2
on conflict (experiment, name) do update set (message, cleared, raised, due, attempts, paused) = (
    select excluded.message, null::timestamptz,
        case when anew then now() else a.raised end,
        case when anew or (a.cleared is not null and a.due is not null) then excluded.due else a.due end,
        case when anew then 0 else a.attempts end,
        a.paused and not anew
    from (select coalesce(a.cleared < now() - make_interval(secs => $5), false)) as _ (anew)
) where a.cleared is not null or a.message <> excluded.message

-- name: clear
update alert set cleared = now() where (experiment, name) in (
    select experiment, name from alert join unnest($1::integer[], $2::text[]) as n (experiment, name)
        using (experiment, name)
    where cleared is null for update of alert skip locked)

-- name: raised
select experiment, name, title, message, paused from alert where cleared is null order by 1, 2

-- name: note_pause
update alert set paused = true where (experiment, name) = ($1, $2)

-- name: claim
-- One alert for the webhook. Moving `due` on keeps other workers off it, and is also the retry.
update alert a set attempts = attempts + 1,
    due = now() + make_interval(secs => least(3600, $1 * 2 ^ least(attempts, 20)))
from experiment e where e.id = a.experiment and (a.experiment, a.name) = (
    select experiment, name from alert where cleared is null and due <= now()
    order by due limit 1 for update skip locked
) returning a.experiment, e.name, a.name, a.title, a.message, date_part('epoch', a.raised), a.paused

-- name: posted
update alert set due = null where (experiment, name) = ($1, $2)
