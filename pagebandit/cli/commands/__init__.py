"""One module for each family of commands. `main` imports them all, so they must be light."""
