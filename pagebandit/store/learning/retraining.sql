-- name: exclusions
select state, source, since, until from exclusion
where experiment = $1 and state in ('excluded', 'set_aside')

-- name: exclude
-- The trainer's doubt about the source is settled by this.
with settled as (delete from exclusion where (experiment, source, state) = ($1, $2, 'doubted'))
insert into exclusion (experiment, source, since, until) values ($1, $2, $3, $4) returning id

-- name: include
-- Returns the source only if the exclusion was of all its visits.
delete from exclusion where (experiment, id) = ($1, $2) and state <> 'kept'
returning state, case when since is null and until is null then source end

-- name: keep
-- Where an admin's exclusion lay over the trainer's, this takes that back too.
insert into exclusion (experiment, source, state) values ($1, $2, 'kept')
on conflict (experiment, source) where state <> 'excluded' do update set (state, at) = ('kept', now())

-- name: first_day
-- Of the visits that retention has kept. Imported ones have no tallies.
select floor(date_part('epoch', min(seen)) / 86400)::integer from visit
where experiment = $1 and "group" <> 'imported'

-- name: drop_left_out
delete from dropped where (experiment, kind) = ($1, 'left_out') and day >= $2 and reason = any($3::text[])

-- name: drop_learning
-- Imported visits reach only this stage, so it is the one that counts them. A definition of 0 has
-- the trainer publish again.
with checkpoints as (
    delete from checkpoint where experiment = $1
), rows as (
    delete from queue where experiment = $1 and stage = 1
), rounds as (
    delete from journal where experiment = $1
), imported as (
    delete from dropped where (experiment, kind, reason) = ($1, 'left_out', 'imported')
), outcomes as (
    update outcome set taken[2] = null where experiment = $1 and taken[2] is not null
)
update progress set trained = 0, definition = 0, requeued = now() where experiment = $1

-- name: drop_counting
with rows as (
    delete from queue where experiment = $1 and stage = 2
), sources as (
    delete from source where experiment = $1
), outcomes as (
    delete from outcome where experiment = $1
)
update progress set recount = false where experiment = $1

-- name: requeue
-- Queues every visit for a stage ($2), but for those that are still on their way to it. The
-- subquery with `is null` is one look-up for each batch, where `not exists` may scan the queue.
insert into queue (batch, seen, experiment, stage, events, visits)
select batch, min(seen), $1, case when "group" = 'imported' then 1 else $2::smallint end, false, array_agg(id)
from visit v where experiment = $1
group by batch, 4
having (select true from queue q where (q.batch, q.experiment, q.stage) = (v.batch, $1, 0)) is null
