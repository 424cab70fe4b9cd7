"""Postgres: migrations, every query, and the private cluster."""
