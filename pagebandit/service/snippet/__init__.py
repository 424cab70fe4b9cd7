"""The tag: its browser code, and what it is told of each experiment."""
