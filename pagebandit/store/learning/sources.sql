-- name: counts
-- `offset 0` makes each source one look-up in the primary key. With `= any`, a plan that was made
-- while the table was small would compare every stored source with the whole list.
select n.source, s.counts from unnest($3::integer[]) as n (source), lateral (
    select counts from source where (experiment, step, source) = ($1, $2, n.source) offset 0
) s

-- name: notable
select source, counts from source where (experiment, step) = ($1, $2) and notable

-- name: save
insert into source (experiment, step, source, visits, notable, counts)
select $1, $2, * from unnest($3::integer[], $4::bigint[], $5::boolean[], $6::bytea[])
on conflict (experiment, step, source) do update
set (visits, notable, counts, updated) = (excluded.visits, excluded.notable, excluded.counts, now())

-- name: remove
delete from source where experiment = $1 and source = any($2::integer[])

-- name: verdicts
select source, state from exclusion where experiment = $1 and state <> 'excluded'

-- name: record
-- A source that was doubted keeps its number when it is set aside.
insert into exclusion (experiment, source, state, evidence) values ($1, $2, $3, $4)
on conflict (experiment, source) where state <> 'excluded'
do update set (state, evidence, at) = ($3, $4, now())
returning id

-- name: visits_of
-- This reads all of the experiment's visits. An index on `source` would slow every decision, for a
-- query that runs once for each verdict.
select id from visit where experiment = $1 and abs(source) = any($2::integer[]) order by id
