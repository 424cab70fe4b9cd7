-- name: lock
-- This waits for, and then keeps out, anyone who is adding an experiment or a key to the site.
select from site where name = $1 for update

-- name: experiments
select count(*) from experiment where site = $1

-- name: remove_rows
delete from {table} where site = $1

-- name: remove_site
delete from site where name = $1
