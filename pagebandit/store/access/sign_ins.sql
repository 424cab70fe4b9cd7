-- name: begin
-- Begins a session for the person $2, if their password is still the one that was checked ($3).
-- The row lock orders this with a change of password, which then either sees the session and ends
-- it, or has already made the condition false.
with expired as (
    delete from session where person = $2 and expires < now()
)
insert into session (hash, person, expires)
select $1, id, now() + make_interval(secs => $4) from person where (id, password) = ($2, $3)
for share returning person

-- name: person_of
select p.id, p.name, json_object_agg(m.site, m.role order by m.site)
from session s join person p on p.id = s.person join membership m on m.person = p.id
where s.hash = $1 and s.expires > now() group by p.id

-- name: end
delete from session where hash = $1

-- name: set_password
-- Comparing with the old hash ($2) lets only one of two simultaneous uses of a link succeed.
update person set password = $3 where (id, password) = ($1, $2) returning id

-- name: end_all
with links as (delete from password_reset where person = $1)
delete from session where person = $1

-- name: allow_reset
insert into password_reset (hash, person, expires) values ($1, $2, now() + make_interval(secs => $3))
on conflict (person) do update set hash = excluded.hash, expires = excluded.expires

-- name: to_reset
select p.id, p.name, p.password from password_reset r join person p on p.id = r.person
where r.hash = $1 and r.expires > now()
