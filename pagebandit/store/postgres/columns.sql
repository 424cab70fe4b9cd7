-- name: tables_with
-- A partitioned table is represented by its partitions, which are ordinary tables ('r').
select c.oid::regclass::text as name from pg_class c join pg_attribute a on a.attrelid = c.oid
where c.relkind = 'r' and a.attname = $1 and not a.attisdropped
    and c.relnamespace = (select relnamespace from pg_class where oid = 'experiment'::regclass)
order by c.oid desc
