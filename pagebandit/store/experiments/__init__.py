"""Experiments, their state, and what is wrong with them."""
