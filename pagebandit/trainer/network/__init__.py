"""The default learner.

`learner.py` ties its parts together; docs/how-it-works/learner.md explains them.
"""
