"""The ways in which a visitor gets a page."""
