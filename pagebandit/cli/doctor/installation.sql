-- name: trainers
select count(*) from trainer where expires > now()
