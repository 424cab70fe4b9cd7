-- name: record
-- Raises the failing checks, which $1 to $4 give as columns. An alert that cleared less than $5
-- seconds ago is reopened and not announced again; one that cleared earlier is raised `anew`.
-- The announcement is due after $6 seconds, so that a brief fault can clear before anyone is told.
-- Rows are inserted in order so that two writers cannot deadlock, and the last line spares a write
-- for an alert that has not changed.
insert into alert as a (experiment, name, title, message, due)
select *, now() + make_interval(secs => $6)
from unnest($1::integer[], $2::text[], $3::text[], $4::text[]) order by 1, 2
on conflict (experiment, name) do update set (message, cleared, raised, due, paused) = (
    select excluded.message, null::timestamptz,
        case when anew then now() else a.raised end,
        case when anew or (a.cleared is not null and a.due is not null) then excluded.due else a.due end,
        a.paused and not anew
    from (select coalesce(a.cleared < now() - make_interval(secs => $5), false)) as _ (anew)
) where a.cleared is not null or a.message <> excluded.message

-- name: clear
-- A row that another process has locked is skipped; the next round of checks will clear it.
update alert set cleared = now() where (experiment, name) in (
    select experiment, name from alert join unnest($1::integer[], $2::text[]) as n (experiment, name)
        using (experiment, name)
    where cleared is null for update of alert skip locked)

-- name: raised
select experiment, name, title, message, paused from alert where cleared is null order by 1, 2

-- name: note_pause
update alert set paused = true where (experiment, name) = ($1, $2)
