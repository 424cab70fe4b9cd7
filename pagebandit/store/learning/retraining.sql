-- name: exclusions
select id, source, since, until from exclusion where experiment = $1 order by id

-- name: exclude
insert into exclusion (experiment, source, since, until) values ($1, $2, $3, $4) returning id

-- name: include
delete from exclusion where (experiment, id) = ($1, $2) returning id

-- name: first_day
-- Of the visits that retention has kept. Imported ones have no tallies.
select floor(date_part('epoch', min(seen)) / 86400)::integer from visit
where experiment = $1 and "group" <> 'imported'

-- name: drop_learning
with checkpoints as (
    delete from checkpoint where experiment = $1
), rows as (
    delete from queue where experiment = $1 and stage = 1
), outcomes as (
    update outcome set taken[2] = null where experiment = $1 and taken[2] is not null
)
update progress set trained = 0, definition = 0 where experiment = $1

-- name: drop_counting
with rows as (delete from queue where experiment = $1 and stage = 2)
delete from outcome where experiment = $1

-- name: requeue
-- Queues every visit for a stage ($2), but for those that are still on their way to it.
insert into queue (batch, seen, experiment, stage, events, visits)
select batch, min(seen), $1, case when "group" = 'imported' then 1 else $2::smallint end, false, array_agg(id)
from visit v where experiment = $1
group by batch, 4
having (select true from queue q where (q.batch, q.experiment, q.stage) = (v.batch, $1, 0)) is null
