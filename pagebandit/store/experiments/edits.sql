-- name: author
-- Of a version. Its rows in the history were written by the same transaction, so at the same time.
select h.author from definition d join history h on (h.experiment, h.at) = (d.experiment, d.applied)
where (d.experiment, d.version) = ($1, $2) limit 1
