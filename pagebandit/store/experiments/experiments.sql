-- name: create
-- Makes the experiment named $1, as a draft if $2, unless it exists. An insert that conflicts still
-- uses up one of the limited numbers, so the name is looked for first.
with made as (
    insert into experiment (name, state, started)
    select $1, case when $2 then 'draft' else 'running' end, case when not $2 then now() end
    where not exists (select from experiment where name = $1)
    on conflict do nothing returning id
), leased as (
    insert into lease (experiment) select id from made
)
insert into progress (experiment) select id from made

-- name: lock
-- This lock keeps other edits out, but not the trainer's rows that refer to the experiment.
select from experiment where name = $1 for no key update

-- name: read
-- Reads by names ($1), numbers ($2) and sites ($3). A null leaves that condition out.
-- One that is being deleted is found only by its number, for work that is already under way.
select e.id, e.state, e.shipped, e.currency, e.revision, date_part('epoch', e.created), d.body,
    date_part('epoch', e.started), e.salt
from experiment e join definition d on (d.experiment, d.version) = (e.id, e.version)
where ($1::text[] is null or e.name = any($1)) and ($2::integer[] is null or e.id = any($2))
    and ($3::text[] is null or e.site = any($3))
    and ($2 is not null or not exists (select from deletion where id = e.id))
order by e.name

-- name: revisions
select id, revision from experiment e where not exists (select from deletion where id = e.id)

-- name: versions
select version, body from definition where experiment = $1 and version = any($2::integer[])

-- name: add_version
-- A version that an operation has amended ($6) is no edit, so it keeps the `without_file` of the
-- last one. Raising `revision` makes every worker load it.
with added as (
    insert into definition (experiment, version, body, without_file)
    select e.id, $2, $3, $6 and coalesce(d.without_file, false)
    from experiment e left join definition d on (d.experiment, d.version) = (e.id, e.version)
    where e.name = $1
)
update experiment set version = $2, currency = coalesce($4, currency), site = $5,
    revision = revision + 1
where name = $1 returning id

-- name: set_state
-- The first time that a draft runs, that moment is recorded in `started`.
update experiment set state = $2, shipped = $3, revision = revision + 1,
    started = coalesce(started, case when $2 = 'running' then now() end)
where id = $1

-- name: has_amounts
-- Browsers' amounts count only where they are trusted ($2). Once retention may have removed some
-- events, their amounts can still be in the tallies, so it is assumed that there were some.
select exists (select from event where experiment = $1 and value <> 0 and (keyed or $2))
    or exists (
        select from experiment, installation
        where id = $1 and created < now() - make_interval(secs => retention)
    )

-- name: note
insert into history (experiment, author, change) select $1, $2, unnest($3::text[])

-- name: history
select date_part('epoch', at), author, change from history
where experiment = $1 order by id desc limit $2

-- name: now
select date_part('epoch', now())
