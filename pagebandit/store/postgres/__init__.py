"""Connecting to Postgres, running it, migrating it and backing it up."""
