-- These are SQLite's.

-- name: create
begin immediate;
create table if not exists work (
    number integer primary key autoincrement,
    visitor blob,  -- null for an event
    experiment integer not null,
    step integer not null,
    keyed integer not null,
    visit blob not null,
    data blob not null,  -- MessagePack
    run text not null,  -- of the service that wrote it
    tick real not null  -- that machine's monotonic clock then
);
create unique index if not exists assignment on work (visitor, experiment, step, keyed)
where visitor is not null;
create table if not exists copy (name text primary key, data blob not null);
pragma user_version = 1;
commit;

-- name: settings
-- What is deleted is overwritten, so that an erased visitor leaves nothing in the file.
pragma synchronous = full;
pragma secure_delete = on;
pragma journal_mode = truncate;
pragma max_page_count = {pages};

-- name: assigned
-- As in Postgres, a keyed caller may take over a browser's visit.
select data from work where (visitor, experiment, step) = (?, ?, ?) and keyed <= ? order by keyed desc

-- name: add
insert into work (visitor, experiment, step, keyed, visit, data, run, tick)
values (?, ?, ?, ?, ?, ?, ?, ?)

-- name: waiting
select coalesce((select max(number) from work) - (select min(number) from work) + 1, 0)

-- name: oldest
select number, data, run, tick from work order by number limit ?

-- name: remove
delete from work where number <= ?

-- name: visits_of
select visit, data from work where visitor = ?

-- name: naming
select number, data from work where visit = ?

-- name: forget
delete from work where number = ?

-- name: keep
insert into copy values (?, ?) on conflict (name) do update set data = excluded.data
where data <> excluded.data

-- name: keep_only
delete from copy where name glob ? and name not in (select value from json_each(?))

-- name: kept
select data from copy where name glob ?
