-- name: merge
-- Each column only moves one way, so the order of Stripe's messages does not matter.
insert into payment as p (id, visit, customer, currency, amount, refunded, status)
values ($1, $2, $3, $4, $5, $6, $7)
on conflict (id) do update set
    visit = coalesce(p.visit, excluded.visit),
    customer = coalesce(p.customer, excluded.customer),
    amount = greatest(p.amount, excluded.amount),
    refunded = greatest(p.refunded, excluded.refunded),
    status = greatest(p.status, excluded.status)
returning id, currency, amount, refunded, status, visit

-- name: of_new_customer
-- A subscription's first payment is often reported before its checkout. Older ones are not the
-- checkout's doing.
select id, currency, amount, refunded, status, visit from payment
where customer = $1 and visit is null and seen > now() - interval '1 hour'
