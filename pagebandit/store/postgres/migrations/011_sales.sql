-- Sales whose visit we have to find: those that name a visitor, and Stripe's payments.
-- They are kept in tables of their own, and model/credit/placement.py says how each is copied
-- to one visit per experiment in `event`.

alter table event
    add column currency text,  -- null for the experiment's own
    add column placed boolean not null default false;  -- we chose its visit, and may choose again
create index on event (experiment) where currency is not null;

create table visitor_event (
    seen timestamptz not null,  -- when it first arrived, by our clock
    happened timestamptz,  -- when the caller says that it took place
    value double precision,
    experiment integer not null,  -- 0 for every experiment of the site
    status smallint not null,
    waiting boolean not null,  -- no visit of the visitor is known yet
    visitor bytea not null,
    site text not null,
    name text collate "C" not null,  -- empty for each experiment's goal
    id text collate "C" not null,
    currency text,
    replaced double precision[],  -- as in `event`
    primary key (visitor, site, experiment, name, id)
);
create index on visitor_event (experiment, seen) where waiting;

-- Release 0.1.0 kept such events in `event`, with the visitor's hash in place of a visit. A hash
-- does not hold an experiment's number as a visit's id does. It dated them in `happened`.
with moved as (
    delete from event
    where keyed and length(visit) = 16 and (experiment = 0 or happened is not null
        and substr(visit, 5, 3) not in (select substr(int4send(id), 2) from experiment))
    returning *
), no_longer_unmatched as (
    delete from unmatched u using moved m where (u.experiment, u.visit) = (m.experiment, m.visit)
)
insert into visitor_event
    (seen, happened, value, experiment, status, waiting, visitor, site, name, id, replaced)
select greatest(seen, least(happened, now())), case when happened < seen then happened end,
    value, experiment, status, true, visit, 'default', name, id, replaced
from moved;
delete from queue where experiment = 0;

-- A customer may be tied to several visits of one experiment, as on a second device.
alter table identity drop constraint identity_pkey, add primary key (visitor, experiment, visit);
create index on identity (visit);

alter table payment rename visit to named;
alter table payment
    add column site text not null default 'default',
    add column visits bytea[] not null default '{}',  -- all that its messages have named
    add column announced boolean not null default true,  -- we heard of it, not just of its reversal
    add column test boolean not null default false,  -- made in Stripe's test mode
    add column happened timestamptz,  -- by Stripe's clock
    add column disputed bigint not null default 0,  -- what a lost dispute took back
    alter currency drop not null,
    alter amount drop not null,
    drop constraint payment_pkey,
    add primary key (site, id);
-- From here on `amount` is what is left after any refunds.
update payment set
    visits = case when named ~* '^[0-9a-f]{32}$' then array[decode(named, 'hex')] else '{}' end,
    currency = nullif(currency, ''),
    amount = greatest(amount - refunded, 0),
    status = case when refunded >= greatest(amount, 1) then 3 else status end;
alter table payment drop column named, drop column refunded, alter site drop default;
create index on payment (customer);
create index on payment (site) where test;

-- Release 0.1.0 could credit a payment to the visit that it named and also to its customer's first.
update event set placed = true where keyed and id in (select id from payment);
with twice as (
    delete from event e using payment p
    where e.placed and e.id = p.id and e.visit <> p.visits[1]
        and substr(p.visits[1], 5, 3) = substr(int4send(e.experiment), 2)
    returning e.experiment, e.visit
)
insert into queue (batch, seen, experiment, stage, events, visits)
select nextval('batch'), now(), experiment, 0, true, array_agg(visit) from twice group by experiment;

-- Experiments that a real payment has reached. Payments in test mode no longer count in them.
create table live_mode (experiment integer primary key);

-- The signing secrets of a site's Stripe webhook. Checking a signature needs the secret itself.
create table stripe_secret (
    site text primary key references site on delete cascade,
    secret text not null
);

alter table key add column network text;  -- the name of a preset in model/web/networks.py

-- A fault that names no experiment is now counted in each one of its site.
insert into fault (experiment, kind, subject, count, last)
select e.id, kind, subject, count, last from fault, experiment e where experiment = 0
on conflict (experiment, kind, subject) do update set count = fault.count + excluded.count;
delete from fault where experiment = 0;
