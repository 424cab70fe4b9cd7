"""Policies, and the exact distribution over pages that they make."""
