-- name: create
-- Checking first keeps a repeated `apply` from using up numbers.
with made as (
    insert into experiment (name) select $1 where not exists (select from experiment where name = $1)
    on conflict do nothing returning id
), leased as (
    insert into lease (experiment) select id from made
)
insert into progress (experiment) select id from made

-- name: lock
select from experiment where name = $1 for no key update

-- name: read
-- By names ($1) or by numbers ($2); all when both are null.
select e.id, e.state, e.shipped, e.currency, e.revision, date_part('epoch', e.created), d.body
from experiment e join definition d on (d.experiment, d.version) = (e.id, e.version)
where ($1::text[] is null or e.name = any($1)) and ($2::integer[] is null or e.id = any($2))
order by e.name

-- name: revisions
select id, revision from experiment

-- name: versions
select version, body from definition where experiment = $1 and version = any($2::integer[])

-- name: add_version
with added as (insert into definition (experiment, version, body) values (
    (select id from experiment where name = $1), $2, $3
))
update experiment set version = $2, currency = coalesce($4, currency), revision = revision + 1
where name = $1 returning id

-- name: set_state
update experiment set state = $2, shipped = $3, revision = revision + 1 where id = $1

-- name: adopt_currency
update experiment set currency = coalesce(currency, $2), revision = revision + 1
where id = $1 returning currency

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
