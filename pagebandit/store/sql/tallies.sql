-- name: add
insert into tally as t
select $1, $2, date '1970-01-01' + day, "group", feature, variant, visits, conversions, value, unverified
from unnest(
    $3::integer[], $4::text[], $5::smallint[], $6::smallint[],
    $7::bigint[], $8::bigint[], $9::double precision[], $10::double precision[]
) as n (day, "group", feature, variant, visits, conversions, value, unverified)
on conflict (experiment, stage, day, "group", feature, variant) do update set
    visits = t.visits + excluded.visits, conversions = t.conversions + excluded.conversions,
    value = t.value + excluded.value, unverified = t.unverified + excluded.unverified

-- name: read
select day - date '1970-01-01', "group", feature, variant, visits, conversions, value, unverified
from tally where (experiment, stage) = ($1, $2) order by day
