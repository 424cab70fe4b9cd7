"""From visits to tallies, and the statistics that are made from tallies.

docs/how-it-works/statistics.md has the methods.
"""
