"""Visits and events."""
