-- name: create
with expired as (
    delete from invitation where expires < now() and (site, folded) <> ($2, $5)
)
insert into invitation (hash, site, role, name, folded, inviter, expires)
values ($1, $2, $3, $4, $5, $6, now() + make_interval(secs => $7))
on conflict (site, folded) do update set hash = excluded.hash, role = excluded.role,
    name = excluded.name, inviter = excluded.inviter, expires = excluded.expires

-- name: read
-- Within a transaction, the lock makes a second use of the link wait, and then find nothing.
select name, site, role, date_part('epoch', expires) from invitation
where hash = $1 and expires > now() for update

-- name: use
delete from invitation where hash = $1
