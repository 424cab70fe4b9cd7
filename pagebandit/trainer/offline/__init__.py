"""Learners away from live traffic: simulation, and replaying, importing and exporting logs."""
