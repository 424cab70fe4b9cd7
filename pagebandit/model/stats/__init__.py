"""From visits to tallies, and from tallies to a report.

docs/how-it-works/statistics.md has the methods.
"""
