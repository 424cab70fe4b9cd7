-- name: heartbeat
-- Marks this trainer as alive for $2 seconds, removes the dead ones, and returns its fair share of
-- the experiments. Here and below, `skip locked` keeps the heartbeat from ever waiting for a lock.
with alive as (
    insert into trainer values ($1, now() + make_interval(secs => $2))
    on conflict (id) do update set expires = excluded.expires
), dead as (
    -- A row that expires far ahead was written before the clock was put back, and so is dead too.
    delete from trainer where id = any(array(
        select id from trainer
        where id <> $1 and expires not between now() and now() + make_interval(secs => 2 * $2)
        for update skip locked))
)
select ceil((select count(*) from lease)
    / (1.0 + (select count(*) from trainer where id <> $1 and expires >= now())))::integer

-- name: held
select experiment, epoch from lease where holder = $1

-- name: take
-- Up to $2 leases that no living trainer holds. The new epoch voids the last holder's work.
update lease set holder = $1, epoch = epoch + 1 where experiment = any(array(
    select experiment from lease where holder is null or holder not in (select id from trainer)
    order by experiment limit $2 for update skip locked
)) returning experiment, epoch

-- name: give_up
update lease set holder = null, epoch = epoch + 1 where holder = $1 and experiment = any(array(
    select experiment from lease where experiment = any($2::integer[]) for update skip locked))

-- name: leave
delete from trainer where id = $1

-- name: check
-- The row stays locked until the transaction ends, so nobody takes the lease meanwhile. The lock
-- also makes one trainer's stages write in turn, so they cannot deadlock.
select true from lease where experiment = $1 and epoch = $2 for update

-- name: revoke
update lease set epoch = epoch + 1 where experiment = $1

-- name: alive
select count(*) from trainer where expires >= now()
