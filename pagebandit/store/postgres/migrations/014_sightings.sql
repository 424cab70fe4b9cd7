-- The tag reports what it finds as well as what it misses, and by day, so that variants can be
-- compared within a day. Faults are worked out from these counts when they are read.
create table sighting (
    experiment integer not null,
    day integer not null,  -- since 1970, in UTC
    kind text not null,  -- see model/web/sightings.py
    subject text not null,
    count bigint not null,
    last timestamptz not null default now(),
    primary key (experiment, day, kind, subject)
);

insert into sighting
select experiment, div(extract(epoch from last)::numeric, 86400),
    replace(kind, 'selector', 'missing'), subject, count, last
from fault;

drop table fault;
