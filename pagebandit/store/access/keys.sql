-- name: create
insert into key (hash, name, kind, hint, parameters, statuses, site, network)
values ($1, $2, $3, $4, $5, $6, $7, $8) returning id

-- name: read
-- Reads the key with the number $1, or all if that is null.
select hash, json_build_object(
    'id', id, 'name', name, 'kind', kind, 'hint', hint, 'parameters', parameters,
    'statuses', statuses, 'site', site, 'network', network, 'created', date_part('epoch', created),
    'revoked', date_part('epoch', revoked)
) from key where $1::bigint is null or id = $1 order by id

-- name: revoke
update key set revoked = coalesce(revoked, now()) where id = $1::bigint

-- name: changes
-- Making, deleting and revoking a key each move one of these three.
select coalesce(max(id), 0), count(*), count(revoked) from key
