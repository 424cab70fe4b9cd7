-- name: forget
-- A customer id leads to a visit, that to its visitor, and the visitor to all of their visits.
-- Another site may use the same id for someone else, so $2 can limit this to one site.
with scope as (
    select id from experiment where site = coalesce($2::text, site)
), visitors as (
    select $1::bytea as visitor
    union select v.visitor from identity i join visit v on (v.experiment, v.id) = (i.experiment, i.visit)
    where i.visitor = $1 and i.experiment in (select id from scope)
), assignments as (
    delete from assignment where visitor = any(array(select visitor from visitors))
        and experiment in (select id from scope)
    returning experiment, visit
), origins as (
    select v.experiment, coalesce(v.origin, v.id) as id
    from assignments a join visit v on (v.experiment, v.id) = (a.experiment, a.visit)
), theirs as (
    select experiment, id from origins
    union select experiment, id from visit where origin = any(array(select id from origins))
), visits as (
    delete from visit v using theirs t where (v.experiment, v.id) = (t.experiment, t.id)
    returning v.experiment, v.id, v.context, v.step, abs(v.source) as source
), sources as (
    -- The counts of an address that nobody else has used would tell of this visitor alone.
    delete from source s using (
        select experiment, step, source, count(*) from visits group by 1, 2, 3
    ) v where (s.experiment, s.step, s.source) = (v.experiment, v.step, v.source) and s.visits <= v.count
), events as (
    delete from event e using theirs t where (e.visit, e.experiment) = (t.id, t.experiment)
), outcomes as (
    delete from outcome o using theirs t where (o.experiment, o.visit) = (t.experiment, t.id)
), unmatched as (
    delete from unmatched u using theirs t where (u.experiment, u.visit) = (t.experiment, t.id)
), identities as (
    delete from identity where experiment in (select id from scope) and (
        visitor = any(array(select visitor from visitors))
        or visit = any(array(select id from theirs)))
    returning visitor
), customers as (
    select visitor from visitors union select visitor from identities
), visitor_events as (
    delete from visitor_event where visitor = any(array(select visitor from customers))
        and site = coalesce($2, site)
), payments as (
    delete from payment where site = coalesce($2, site) and (
        customer = any(array(select visitor from customers))
        or visits && array(select id from theirs))
), remembered as (
    insert into forgotten select visitor from visitors on conflict (visitor) do update set at = now()
), queued as (
    insert into unlearn select experiment, id from visits on conflict do nothing
), woken as (
    update progress set definition = 0 where experiment in (select experiment from visits)
)
select array(select experiment from visits), array(select context::text from visits),
    array(select visitor from visitors union all select id from theirs)

-- name: drop_segment
delete from tally where experiment = $1 and segment = $2

-- name: experiments
-- Those that a visitor's hash or customer id appears in.
select experiment from assignment where visitor = $1
union select a.experiment from identity i
    join visit v on (v.experiment, v.id) = (i.experiment, i.visit)
    join assignment a on a.visitor = v.visitor
where i.visitor = $1 order by 1

-- name: forgotten
select visitor, date_part('epoch', at) from forgotten where visitor = any($1::bytea[])

-- name: to_unlearn
select visit from unlearn where experiment = $1

-- name: unlearned
delete from unlearn where experiment = $1 and visit = any($2::bytea[])
