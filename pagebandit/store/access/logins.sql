-- name: expire
-- Rows that another attempt has locked are skipped, so that two attempts never wait for each other.
delete from login_attempt where source = any(array(
    select source from login_attempt where since < now() - make_interval(secs => $1)
    for update skip locked
))

-- name: attempt
-- Returns the source's attempts in this period. The cap keeps the count from overflowing.
insert into login_attempt as a values ($1, 1, now())
on conflict (source) do update set attempts = least(a.attempts + 1, 1000000)
returning attempts

-- name: forgive
update login_attempt set attempts = attempts - 1 where source = $1
