"""Serving while Postgres is away."""
