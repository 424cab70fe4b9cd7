-- name: count
select (select count(*) from visit where experiment = $1 and alias_of is null),
    (select count(*) from event where experiment = $1)

-- name: hide
-- The new name frees the old one, and no user can type it. Without its lease, no trainer can write.
with noted as (
    insert into deletion (id) select id from experiment where id = $1
    on conflict do nothing returning id
), unleased as (
    delete from lease where experiment = $1
)
update experiment e set name = '#' || e.id, state = 'archived', revision = revision + 1
from noted where e.id = noted.id returning e.id

-- name: remove_some
-- Deleting by physical position (ctid) lets one statement stop after $2 rows of any table.
with removed as (
    delete from {table} where ctid = any(array(
        select ctid from {table} where experiment = $1::integer limit $2
    )) returning 1
)
select count(*) from removed

-- name: remove_experiment
delete from experiment where id = $1

-- name: due
select id from deletion where at < now() - make_interval(secs => $1)

-- name: finished
delete from deletion where id = $1
