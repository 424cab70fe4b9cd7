-- name: span
-- The database's clock, the first id after $3 others, and whether there are more than $2 visits.
select date_part('epoch', now()),
    (select id from visit where experiment = $1 order by id offset $3 limit 1),
    exists (select from visit where experiment = $1 order by id offset $2 limit 1)

-- name: before
-- The visits before an id ($3) and a time ($4), latest first. An id's last byte is random, and
-- halves the visitors. One that the trainer has yet to take in would pass for a miss; imported
-- ones ($6) skip its first stage. Visits that are excluded or set aside are in no analysis.
-- The planner cannot see into the coalesce, and takes half of the rows to pass. Were the conditions
-- in the open, it would expect hardly any to, and would sort every visit for each read instead of
-- walking the index.
select id, date_part('epoch', seen), "group", group_probability, definition, page, probability,
    variant_probabilities, context::text, awaits_display, get_byte(coalesce(origin, id), 15) % 2 = 1,
    (select coalesce(taken[1], taken[2]) from outcome o where (o.experiment, o.visit) = ($1, v.id))
from visit v
where experiment = $1 and id < $3 and coalesce(
    step = $2 and alias_of is null and seen <= to_timestamp($4)
    and (select true from queue q
        where (q.batch, q.experiment, q.stage) = (v.batch, $1, (v."group" = $6)::integer)) is null
    and not exists (
        select from exclusion x where x.experiment = $1 and x.state in ('excluded', 'set_aside')
            and (x.source is null or x.source = abs(v.source))
            and date_part('epoch', v.seen) >= coalesce(x.since, 0)
            and date_part('epoch', v.seen) < coalesce(x.until, 'infinity')),
    false)
order by id desc limit $5

-- name: contexts
select context::text from visit where experiment = $1 and step = $2 order by id desc limit $3

-- name: context_of
select context::text from visit where (experiment, id) = ($1, $2)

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
