"""Experiments, policies and statistics. Pure: time and random generators are passed in."""
