"""The long-running processes, and how they are kept running."""
