-- name: expire
delete from login_attempt where source = any(array(
    select source from login_attempt where since < now() - make_interval(secs => $1)
    for update skip locked
))

-- name: attempt
insert into login_attempt as a values ($1, 1, now())
on conflict (source) do update set attempts = least(a.attempts + 1, 1000000)
returning attempts

-- name: forgive
update login_attempt set attempts = attempts - 1 where source = $1
