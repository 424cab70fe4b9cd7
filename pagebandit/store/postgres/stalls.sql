-- name: end
-- Closes our own connections ($1) that are in a transaction and have waited on their process for $2
-- seconds. A process may be slow to read a long result, so that counts only if its transaction has
-- written or locked rows. `abs` covers a clock that was put back.
select pg_terminate_backend(pid) from pg_stat_activity
where application_name = $1 and usename = session_user and datname = current_database()
    and xact_start is not null
    and (wait_event = 'ClientRead' or wait_event = 'ClientWrite' and backend_xid is not null)
    and abs(date_part('epoch', clock_timestamp() - state_change)) > $2
