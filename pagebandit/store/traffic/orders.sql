-- name: lock
-- Whoever changes what is known of a site's orders holds this until the commit. So the later of
-- two writers always sees the other's work, and an order cannot end up on two visits.
-- The subquery sets the time limit first; `offset 0` keeps it from being merged into the query.
select pg_advisory_xact_lock($1, hashtext($2))
from (select set_config('lock_timeout', $3, true) offset 0) as limited

-- name: forget_unnumbered
-- An event without an id stands only for its latest call, which may belong to a later visit.
delete from visitor_event e
using unnest($2::bytea[], $3::integer[], $4::text[]) as n (visitor, experiment, name)
where (e.visitor, e.site, e.experiment, e.name, e.id) = (n.visitor, $1, n.experiment, n.name, '')

-- name: add
-- A spooled call comes with the time of its arrival, and any other arrives now. If `not_before` is
-- still to come, Postgres's clock has been set back, and must not make the sale seem too early.
insert into visitor_event as e
    (site, visitor, experiment, name, id, value, currency, status, happened, seen, waiting)
select $1, visitor, experiment, name, id, value, currency, status, to_timestamp(happened),
    case when to_timestamp(not_before) > now() then to_timestamp(not_before)
        else least(to_timestamp(seen), now()) end,
    waiting
from unnest(
    $2::bytea[], $3::integer[], $4::text[], $5::text[], $6::double precision[], $7::text[],
    $8::smallint[], $9::double precision[], $10::double precision[], $11::boolean[],
    $12::double precision[]
) as n (visitor, experiment, name, id, value, currency, status, happened, seen, waiting, not_before)
on conflict (visitor, site, experiment, name, id) do update set {merge}

-- name: read
select visitor, experiment, name, id, value, currency, status, date_part('epoch', happened),
    date_part('epoch', seen), waiting
from visitor_event where visitor = any($2::bytea[]) and site = $1 order by seen

-- name: stop_waiting
update visitor_event e set waiting = false
from unnest($2::bytea[], $3::integer[]) as n (visitor, experiment)
where (e.visitor, e.site, e.experiment) = (n.visitor, $1, n.experiment) and waiting
