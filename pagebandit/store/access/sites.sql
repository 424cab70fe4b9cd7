-- name: create
insert into site (name) values ($1) on conflict do nothing returning name

-- name: names
select name from site order by name

-- name: exists
select from site where name = $1
