"""Lets days pass for one experiment of a shared server, by dating all of its traffic back."""

from tests.servers import sql

TABLES = ("visit", "event", "queue", "unmatched", "identity")


def pass_days(server, name, days):
    """The trainer first takes in what is there, so that no round reads half of the change."""
    server.settled_report(name, stages=[0])
    ours = "experiment = (select id from experiment where name = $1)"
    also = {
        "visit": ", interruptions = (select array_agg(t - $2) from unnest(interruptions) t)",
        "event": ", happened = happened - make_interval(secs => $2)",
    }
    updates = [
        f"moved_{table} as (update {table} set seen = seen - make_interval(secs => $2)"
        f"{also.get(table, '')} where {ours})"
        for table in TABLES
    ]
    sql(server.database_url, f"with {', '.join(updates)} select", name, days * 86400.0)
