-- name: append
insert into journal (experiment, data) values ($1, $2)

-- name: read
select data from journal where experiment = $1 order by id

-- name: clear
delete from journal where experiment = $1
