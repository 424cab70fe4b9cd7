"""The trainer's work, and what it makes of it."""
