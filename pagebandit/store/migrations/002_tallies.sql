-- What reports are made from.

create table tally (
    experiment integer not null references experiment,
    stage smallint not null,
    day date not null,
    "group" text not null,
    feature smallint not null,  -- -1 for the group as a whole
    variant smallint not null,
    visits bigint not null,
    conversions bigint not null,
    value double precision not null,
    unverified double precision not null,
    primary key (experiment, stage, day, "group", feature, variant)
);
