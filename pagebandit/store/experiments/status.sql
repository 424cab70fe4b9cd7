-- name: read
-- Of one experiment, or of all when $1 is null.
select e.id, p.trained, p.loss,
    (select coalesce(sum(events), 0) from unmatched where experiment = e.id)
        + (select count(*) from visitor_event where experiment = e.id and waiting),
    (select date_part('epoch', now() - min(seen)) from queue where (experiment, stage, events) = (e.id, 0, false)),
    (select date_part('epoch', now() - min(seen)) from queue where (experiment, stage, events) = (e.id, 1, false)),
    (select date_part('epoch', now() - max(published))
        from serving s join policy using (experiment, version, step, "group") where s.experiment = e.id),
    p.outcome_window,
    (select date_part('epoch', updated) from tally where (experiment, part, segment, start) = (e.id, 0, '', -1)),
    (select array[source, visits] from flood f where experiment = e.id and last > now() - interval '3 days'
        and not exists (select from exclusion x where (x.experiment, x.source) = (e.id, f.source))
        order by visits desc limit 1)
from experiment e join progress p on p.experiment = e.id
where e.id between coalesce($1, 0) and coalesce($1, 16777215)
