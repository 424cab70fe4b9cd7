"""The dashboard's pages, which declare themselves when they are imported."""

from pagebandit.service.dashboard import editor, insights, login, overview, results, setup, visitor

__all__ = ["editor", "insights", "login", "overview", "results", "setup", "visitor"]
