"""The `pagebandit` command and the supervisor. Commands import what they need when run."""
