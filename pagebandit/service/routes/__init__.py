"""One module for each family of routes. The application imports them all."""
