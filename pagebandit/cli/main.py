"""The `pagebandit` command."""
