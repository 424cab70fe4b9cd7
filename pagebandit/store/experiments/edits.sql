-- name: mark
update definition d set without_file = true from experiment e
where e.name = $1 and (d.experiment, d.version) = (e.id, e.version)

-- name: without_file
select without_file from definition where (experiment, version) = ($1, $2)
