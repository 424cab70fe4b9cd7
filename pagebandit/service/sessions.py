"""Logins to the dashboard."""

from sanic import Request

from pagebandit.service.settings import Settings


class Sessions:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def admits(self, request: Request) -> bool:
        """No login exists yet, so only the admin token admits."""
        return False
