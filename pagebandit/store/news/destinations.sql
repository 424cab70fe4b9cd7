-- name: add
-- Adding an address again only corrects its kind.
insert into destination (site, kind, address, digest_due) values ($1, $2, $3, to_timestamp($4))
on conflict (site, address) do update set kind = excluded.kind returning id

-- name: read
-- One destination ($1), or all.
select id, site, kind, address, date_part('epoch', sent), error from destination
where $1::integer is null or id = $1 order by site, id

-- name: remove
with waiting as (delete from outbox where destination = $1) delete from destination where id = $1

-- name: note
update destination set error = $2, sent = case when $2::text is null then now() else sent end
where id = $1

-- name: mail_server
select smtp_url, smtp_sender from installation where smtp_url is not null

-- name: set_mail_server
update installation set smtp_url = $1, smtp_sender = $2
