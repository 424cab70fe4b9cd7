-- Sites, to which experiments and keys belong, and drafts.

create table site (
    name text primary key,
    created timestamptz not null default now()
);
insert into site (name) values ('default');

alter table experiment
    add column site text not null default 'default' references site,  -- as its definition says
    add column started timestamptz default now(),  -- null until a draft is started
    drop constraint experiment_state_check,
    add check (state in ('draft', 'running', 'paused', 'shipped', 'archived'));
update experiment set started = created;

-- Whether a version was saved in the dashboard or through the API. A file that has not seen such
-- a version would undo it.
alter table definition add column without_file boolean not null default false;
update definition d set without_file = true from history h
where (h.experiment, h.at) = (d.experiment, d.applied) and h.author in ('dashboard', 'admin API');

alter table key
    add column site text references site,  -- null for a key that works on every site
    drop constraint key_kind_check,
    add check (kind in ('server', 'postback', 'read'));
