-- name: has_site_sales
-- These are kept by site, and only copied to the experiment's visits.
select exists (select from event where experiment = $1 and placed)
    or exists (select from visitor_event where experiment = $1)
