"""The commands' work on users' files."""
