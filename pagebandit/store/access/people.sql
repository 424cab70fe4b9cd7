-- name: find
select id, name, password from person where folded = $1

-- name: exist
select exists (select from person)

-- name: members
-- The people of the site $1, or of all if that is null, and those whose invitations are still open.
select p.name, m.site, m.role, null::double precision as invited_until
from membership m join person p on p.id = m.person where m.site = coalesce($1, m.site)
union all
select name, site, role, date_part('epoch', expires)
from invitation where site = coalesce($1, site) and expires > now()
order by site, name

-- name: create
insert into person (name, folded, password) values ($1, $2, $3) on conflict do nothing returning id

-- name: lock_membership
select from membership where (person, site) = ($1, $2) for update

-- name: grant
insert into membership (person, site, role) values ($1, $2, $3)
on conflict (person, site) do update set role = excluded.role

-- name: remove
-- Takes the name $1 off the site $2, or off all if that is null, and returns those sites.
with roles as (
    delete from membership m using person p
    where p.id = m.person and p.folded = $1 and ($2::text is null or m.site = $2) returning m.site
), invitations as (
    delete from invitation where folded = $1 and ($2::text is null or site = $2) returning site
)
select site from roles union select site from invitations order by site

-- name: withdraw_invitations
-- Someone who is no longer a site's admin must not get back in by a link that they made earlier.
delete from invitation i where inviter is not null and not exists (
    select from membership m where (m.person, m.site, m.role) = (i.inviter, i.site, 'admin')
)

-- name: delete_those_without_a_site
delete from person p where not exists (select from membership m where m.person = p.id)
