-- name: add
-- The first visit stays, so that a refund reaches the visit that its order reached.
insert into identity (visitor, experiment, visit) values ($1, $2, $3) on conflict do nothing

-- name: visits_of
-- For each visitor and experiment: the visit tied to them, or else their own latest, of which one
-- made with a key comes before a browser's.
select distinct on (visitor, experiment) visitor, experiment, visit from (
    select visitor, experiment, visit, 2 as standing, 0 as step from identity
    where visitor = any($1::bytea[])
    union all
    select visitor, experiment, visit, keyed::integer, step from assignment
    where visitor = any($1::bytea[])
) theirs order by visitor, experiment, standing desc, step desc
