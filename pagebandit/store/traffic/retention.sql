-- name: read
select retention from installation

-- name: set
update installation set retention = $1

-- name: oldest_month
-- The oldest partition and the first id after it, if it ended over $1 seconds ago and the trainer
-- has nothing left to do from that time.
select name, substr(int8send(extract(epoch from ends)::bigint), 5) from (
    select relname::text as name,
        (to_date(right(relname, 7), 'YYYY_MM') + interval '1 month') at time zone 'UTC' as ends
    from pg_inherits join pg_class on oid = inhrelid where inhparent = 'visit'::regclass
    order by relname limit 1
) oldest
where ends < now() - make_interval(secs => $1) and not exists (select from queue where seen < ends)

-- name: release_visitors
-- A slice of the table, by position, so that no statement holds many locks or runs long.
delete from assignment where visit < $1
    and ctid >= format('(%s,0)', $2::bigint)::tid and ctid < format('(%s,0)', $2 + $3::bigint)::tid

-- name: assignment_pages
select pg_relation_size('assignment') / current_setting('block_size')::integer

-- name: drop_events
with events as (
    delete from event where ctid = any(array(
        select ctid from event where visit < $1 and length(visit) = 16
            and (experiment, visit) not in (select experiment, visit from unmatched)
        limit $2
    )) returning experiment, visit
), outcomes as (
    delete from outcome o using events e where (o.experiment, o.visit) = (e.experiment, e.visit)
)
select count(*) from events

-- name: drop_links
with outcomes as (
    delete from outcome where visit < $1
), identities as (
    delete from identity where visit < $1
), sources as (
    -- Their sum, which names no address, stays in the pool that others are compared with.
    delete from source where source > 0 and updated < now() - make_interval(secs => $2)
), visitor_events as (
    delete from visitor_event where seen < now() - make_interval(secs => $2)
)
delete from payment where seen < now() - make_interval(secs => $2)

-- name: drop_leftovers
-- Events that have waited for their visit for longer than any attribution window ($1).
with expired as (
    delete from unmatched where seen < now() - make_interval(secs => $1) returning experiment, visit
), events as (
    delete from event e using expired x where (e.visit, e.experiment) = (x.visit, x.experiment)
        and not exists (select from visit v where (v.experiment, v.id) = (x.experiment, x.visit))
), visitor_events as (
    delete from visitor_event where waiting and seen < now() - make_interval(secs => $1)
)
delete from forgotten where at < now() - interval '30 days'
