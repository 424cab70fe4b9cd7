"""What an event is worth, and to which visit."""
