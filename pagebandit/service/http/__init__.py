"""How routes are declared and requests are taken in."""
