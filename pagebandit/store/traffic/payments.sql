-- name: merge
-- Each column only moves one way, so the order of Stripe's messages does not matter. The amount
-- only falls: from what was authorised, to what was captured, to what is left after each refund.
insert into payment as p
    (site, id, visits, customer, currency, amount, status, announced, test, happened, disputed)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9, to_timestamp($10), $11)
on conflict (site, id) do update set
    visits = array(select distinct unnest(p.visits || excluded.visits)),
    customer = coalesce(p.customer, excluded.customer),
    currency = coalesce(p.currency, excluded.currency),
    amount = least(p.amount, excluded.amount),
    disputed = greatest(p.disputed, excluded.disputed),
    status = greatest(p.status, excluded.status),
    announced = p.announced or excluded.announced,
    happened = least(p.happened, excluded.happened)
returning customer, visits

-- name: orders
-- Those of some customers ($2), one by its id ($3), and with $4 all that were made in test mode.
-- The union lets each condition use its own index.
select id, customer, amount, currency, status, date_part('epoch', happened),
    date_part('epoch', seen), visits, test, disputed
from (
    select * from payment where customer = any($2::bytea[]) and site || '' = $1
    union select * from payment where (site, id) = ($1, $3)
    union select * from payment where $4 and site = $1 and test
) p where announced

-- name: live
select experiment from live_mode where experiment = any($1::integer[])

-- name: go_live
insert into live_mode select unnest($1::integer[]) on conflict do nothing

-- name: secrets
select site, secret from stripe_secret where site = any($1::text[])

-- name: set_secret
insert into stripe_secret values ($1, $2) on conflict (site) do update set secret = excluded.secret

-- name: remove_secret
delete from stripe_secret where site = $1
