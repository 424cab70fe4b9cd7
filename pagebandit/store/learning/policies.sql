-- name: served
select s.experiment, s.step, s."group", s.version, s.pinned, date_part('epoch', p.published), p.data
from serving s join policy p using (experiment, version, step, "group")
where s.experiment = any($1::integer[])

-- name: next_version
-- Raising the revision makes the workers load the new policy. It also locks the experiment's row
-- before any policy's, as an admin's commands do, so the two cannot deadlock.
update experiment set revision = revision + 1 where id = $1
returning (select coalesce(max(version), 0) + 1 from policy where experiment = $1)

-- name: publish
-- Stores a policy, and serves it unless a rollback has pinned an earlier one.
with added as (
    insert into policy (experiment, step, "group", version, trained, data)
    values ($1, $2, $3, $4, (select trained from progress where experiment = $1), $5)
)
insert into serving (experiment, step, "group", version) values ($1, $2, $3, $4)
on conflict (experiment, step, "group") do update set version = excluded.version
where not serving.pinned

-- name: prune
-- Keeps what is served, each learner's last 10, and its first of each ten minutes for 6 hours,
-- of each hour for 2 days and of each day for 30 days.
delete from policy p using (
    select version, step, "group", now() - published as age,
        rank() over (partition by step, "group" order by version desc) as latest,
        rank() over (partition by step, "group", date_bin('10 min', published, 'epoch') order by version) as ten,
        rank() over (partition by step, "group", date_bin('1 hour', published, 'epoch') order by version) as hour,
        rank() over (partition by step, "group", date_bin('1 day', published, 'epoch') order by version) as day
    from policy where experiment = $1
) r
where (p.experiment, p.version, p.step, p."group") = ($1, r.version, r.step, r."group")
    and r.latest > 10 and (r.ten > 1 or age > '6 hours') and (r.hour > 1 or age > '2 days')
    and (r.day > 1 or age > '30 days')
    and not exists (
        select from serving s
        where (s.experiment, s.step, s."group", s.version) = ($1, p.step, p."group", p.version))

-- name: kept
select version, date_part('epoch', min(published)), max(trained),
    version in (select version from serving where experiment = $1)
from policy where experiment = $1 group by version order by version desc

-- name: pin
-- Each learner goes back to the last policy that it had published by that version.
update serving s set pinned = true, version = coalesce((
    select max(version) from policy p
    where (p.experiment, p.step, p."group") = ($1, s.step, s."group") and p.version <= $2
), s.version)
where experiment = $1 and exists (select from policy where experiment = $1 and version = $2)
returning version

-- name: unpin
update serving s set pinned = false, version = (
    select max(version) from policy p where (p.experiment, p.step, p."group") = ($1, s.step, s."group")
) where experiment = $1

-- name: checkpoints
select step, "group", strategy, data from checkpoint where experiment = $1

-- name: save_checkpoint
insert into checkpoint values ($1, $2, $3, $4, $5)
on conflict (experiment, step, "group") do update set strategy = $4, data = $5

-- name: drop_checkpoints
-- Removes the checkpoints of groups that are gone, since nobody would erase a visitor from them.
delete from checkpoint where experiment = $1 and "group" <> all($2::text[])

-- name: republish
-- No version is 0, so the trainer takes the experiment for edited.
update progress set definition = 0 where experiment = $1

-- name: advance
update progress set trained = trained + $2, loss = coalesce($3, loss), definition = $4
where experiment = $1
