-- name: digests_due
select site, array_agg(id) from destination where digest_due <= now() group by site

-- name: digest_made
-- Of two trainers that have made the same digest, only the first gets the destinations back.
update destination set digest_due = to_timestamp($2)
where id = any($1::integer[]) and digest_due <= now() returning id

-- name: to_check
-- Of these experiments ($1), up to $2 on sites that get news, the longest unchecked first. A report
-- changes with its tallies and its settings, and also by time alone, as outcome windows close ($3).
select e.id, e.name, e.site, e.revision from experiment e left join next_check c on c.experiment = e.id
where e.id = any($1::integer[]) and e.state not in ('draft', 'archived')
    and e.site in (select site from destination)
    and (c.revision is distinct from e.revision or c.checked < now() - make_interval(secs => $3)
        or exists (
            select from tally t
            where t.experiment = e.id and t.start = -1 and t.updated > c.checked - interval '5 seconds'
        ))
order by c.checked nulls first limit $2

-- name: checked
-- This row's lock lets only one trainer at a time announce an experiment's change.
insert into next_check values ($1, $2, now())
on conflict (experiment) do update set revision = excluded.revision, checked = excluded.checked

-- name: told
select action, date_part('epoch', now() - told) from next_told where experiment = $1 order by told desc

-- name: tell
insert into next_told (experiment, action) values ($1, $2)
on conflict (experiment, action) do update set told = now()
