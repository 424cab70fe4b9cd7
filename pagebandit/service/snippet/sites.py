from pagebandit.service.snippet.frontend import frontend_of as site_of

__all__ = ["site_of"]
