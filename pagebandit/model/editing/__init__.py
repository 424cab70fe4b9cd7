"""What an edit means: its changes in words, and what it does to a shipped page."""
