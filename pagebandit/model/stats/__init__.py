"""From visits to tallies, and from tallies to a report. docs/statistics.md has the methods."""
