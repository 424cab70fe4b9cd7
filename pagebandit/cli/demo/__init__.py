"""`pagebandit demo`: an example experiment, simulated visitors and a live view."""
