"""Puts the tallies, the estimates and the advice together into what users read."""
