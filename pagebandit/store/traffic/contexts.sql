-- name: latest
-- A visit's id begins with its time, so the primary key gives the latest without sorting.
select e.id, v.context from unnest($1::integer[]) as e (id), lateral (
    select context from visit where experiment = e.id order by id desc limit $2
) v
