"""Segments, verdicts and explanations, worked out from a sample of visits: see `analysis.py`."""
