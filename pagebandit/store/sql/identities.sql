-- name: add
-- The first visit stays, so that a refund reaches the visit that its order reached.
insert into identity (visitor, experiment, visit) values ($1, $2, $3) on conflict do nothing

-- name: of_visitors
select visitor, experiment, visit from identity where visitor = any($1::bytea[])
