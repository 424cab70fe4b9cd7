"""The dashboard: pages drawn on the server from Jinja templates, and a little JavaScript."""
