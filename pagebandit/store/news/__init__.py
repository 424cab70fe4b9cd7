"""Where news goes, what is waiting to be sent, and when there is something to tell."""
