"""Experiments, policies and statistics, with no I/O. Time and random generators are passed in."""
