"""Signing in, and the pages for people, sites and keys."""
