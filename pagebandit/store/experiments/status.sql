-- name: read
-- Of one experiment, or of all when $1 is null. The columns are the fields of `Status`, and $2 is
-- the number of days that count as recent. `between` lets one plan use the index in both cases.
select e.id, p.trained, p.loss,
    (select coalesce(sum(events), 0) from unmatched where experiment = e.id)
        + (select count(*) from visitor_event where experiment = e.id and waiting),
    (select date_part('epoch', now() - min(seen)) from queue where (experiment, stage, events) = (e.id, 0, false)),
    (select date_part('epoch', now() - min(seen)) from queue where (experiment, stage, events) = (e.id, 1, false)),
    (select date_part('epoch', now() - max(published))
        from serving s join policy using (experiment, version, step, "group") where s.experiment = e.id),
    date_part('epoch', now() - p.requeued),
    p.outcome_window,
    (select date_part('epoch', updated) from tally where (experiment, part, segment, start) = (e.id, 0, '', -1)),
    (select coalesce(json_agg(json_build_array(kind, reason, count, recent) order by kind, count desc, reason), '[]')
        from (
            select kind, reason, sum(count) as count,
                sum(count * (day > date_part('epoch', now()) / 86400 - $2::integer)::integer) as recent
            from dropped where experiment = e.id group by kind, reason having sum(count) > 0
            -- Sales in a currency that has no rate are counted here, so that adding one clears them.
            union all
            select 'no_rate', currency, count(*), count(*) filter (where seen > now() - make_interval(days => $2))
            from event where experiment = e.id and event.currency <> e.currency and keyed and status < 2 and value > 0
            group by currency having (
                select body -> 'definition' -> 'exchange_rates' -> event.currency from definition d
                where (d.experiment, d.version) = (e.id, e.version)
            ) is null
        ) reasons),
    (select coalesce(json_agg(json_build_array(source, state, evidence, date_part('epoch', at), id) order by id desc), '[]')
        from exclusion where experiment = e.id and state in ('set_aside', 'doubted'))
from experiment e join progress p on p.experiment = e.id
where e.id between coalesce($1, 0) and coalesce($1, 16777215)
