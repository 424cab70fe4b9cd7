-- name: create
insert into site (name) values ($1) on conflict do nothing returning name

-- name: names
-- The default site comes first, since a page that offers a choice preselects the first.
select name from site order by name <> 'default', name

-- name: exists
select from site where name = $1
