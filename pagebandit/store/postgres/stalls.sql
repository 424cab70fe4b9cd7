-- name: end
-- Our connections ($1) that hold locks, and whose process has sent nothing for $2 seconds.
-- One that is being sent a long result counts only if it has written or locked rows.
select pg_terminate_backend(pid) from pg_stat_activity
where application_name = $1 and usename = session_user and datname = current_database()
    and xact_start is not null
    and (wait_event = 'ClientRead' or wait_event = 'ClientWrite' and backend_xid is not null)
    and abs(date_part('epoch', clock_timestamp() - state_change)) > $2
