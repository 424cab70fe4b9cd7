-- name: span
-- The database's clock; the time up to which the trainer has counted every visit; the first id;
-- and whether there are more than $2 visits.
select date_part('epoch', now()),
    date_part('epoch', least(now(), (
        select seen from queue where (experiment, stage, events) = ($1, 0, false) order by seen limit 1))),
    (select id from visit where experiment = $1 order by id limit 1),
    exists (select from visit where experiment = $1 order by id offset $2 limit 1)

-- name: before
-- The visits before an id, latest first. An id's last byte is random, and halves the visitors.
select id, date_part('epoch', seen), "group", definition, page, variant_probabilities, context::text,
    awaits_display, get_byte(coalesce(origin, id), 15) % 2 = 1,
    (select taken[1] from outcome o where (o.experiment, o.visit) = ($1, v.id))
from visit v where experiment = $1 and id < $3 and step = $2 and alias_of is null
order by id desc limit $4

-- name: contexts
select context::text from visit where experiment = $1 and step = $2 order by id desc limit $3

-- name: definitions
select body::text from definition where experiment = $1 and version = any($2::integer[])

-- name: policies
-- Up to $4 of a learner's kept policies, spread evenly over them.
select date_part('epoch', published), data from policy
where (experiment, step, "group") = ($1, $2, $3) and version = any(array(
    select min(version) from (
        select version, ntile($4) over (order by version) as tile
        from policy where (experiment, step, "group") = ($1, $2, $3)
    ) tiles group by tile))
order by version
