-- name: add
-- Queues one piece of news for one destination ($5), or else for each of its site's ($1).
-- An alert ($3) is also queued for the webhook of --alert-webhook, which is destination 0.
insert into outbox (destination, experiment, alert, news)
select id, $2, $3, $4 from (
    select id from destination where site = $1 and id = coalesce($5, id)
    union all select 0 where $3 <> ''
) receivers
on conflict (destination, experiment, alert) do update
set id = excluded.id, news = excluded.news, created = now(), due = now(), attempts = 0

-- name: take_alerts
-- The alerts that have lasted long enough to be announced. Each is returned to one caller only.
update alert a set due = null from experiment e
where e.id = a.experiment and (a.experiment, a.name) in (
    select experiment, name from alert where cleared is null and due <= now() for update skip locked
)
returning a.experiment, e.site, e.name, a.name, a.title, a.message, date_part('epoch', a.raised), a.paused

-- name: claim
-- Moving `due` on by $2 seconds keeps other workers off the message, unless this one dies.
-- Only a worker that knows the alert webhook ($1) takes its messages. An alert that has cleared
-- is held back, in case it returns.
update outbox set attempts = attempts + 1, due = now() + make_interval(secs => $2)
where id = (
    select id from outbox o where due <= now() and ($1 or destination <> 0) and (alert = '' or exists (
        select from alert a where (a.experiment, a.name) = (o.experiment, o.alert) and cleared is null
    ))
    order by due, id limit 1 for update skip locked
)
returning id, destination, attempts, news

-- name: sent
delete from outbox where id = $1

-- name: postpone
-- The destination's other messages that are due wait too, so that it holds up no other destination.
update outbox set due = now() + make_interval(secs => $3)
where id = $1 or id in (
    select id from outbox where destination = $2 and due <= now() for update skip locked
)

-- name: expire
-- An alert is tried for as long as it lasts or may return ($2), and other news for $1 seconds.
delete from outbox o where case when alert = '' then created < now() - make_interval(secs => $1)
    else not exists (
        select from alert a where (a.experiment, a.name) = (o.experiment, o.alert)
            and coalesce(cleared, now()) > now() - make_interval(secs => $2)
    ) end
