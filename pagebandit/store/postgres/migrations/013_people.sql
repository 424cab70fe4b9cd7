-- People, their roles, their sessions, and the links by which they get a password.
-- Sessions and links are random, so their tokens are kept as a plain SHA-256.

create table person (
    id integer generated always as identity primary key,
    name text not null,
    folded text not null unique,  -- the name without case, by which it is looked up
    password text not null,  -- an Argon2 hash, with its salt and parameters
    created timestamptz not null default now()
);

create table membership (
    person integer not null references person on delete cascade,
    site text not null references site,
    role text not null check (role in ('viewer', 'editor', 'admin')),
    primary key (person, site)
);

create table session (
    hash bytea primary key,
    person integer not null references person on delete cascade,
    expires timestamptz not null
);
create index on session (person);

create table invitation (
    hash bytea primary key,
    site text not null references site,
    role text not null check (role in ('viewer', 'editor', 'admin')),
    name text not null,
    folded text not null,
    inviter integer references person on delete cascade,  -- null for the installation's admin
    expires timestamptz not null,
    unique (site, folded)
);

create table password_reset (
    hash bytea not null unique,
    person integer primary key references person on delete cascade,
    expires timestamptz not null
);

-- Experiments that were deleted lately, whose rows the trainer looks for once more.
create table deletion (
    id integer primary key,
    at timestamptz not null default now()
);

-- It goes into an experiment's preview token, so that a deleted one's links do not open a new one
-- of the same name. It is empty for those made by release 0.1.0, whose links must go on working.
alter table experiment add column salt text not null default '';
alter table experiment alter salt set default gen_random_uuid()::text;
