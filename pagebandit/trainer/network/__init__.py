"""The default learner. `learner.py` ties its parts together; docs/learner.md explains them."""
