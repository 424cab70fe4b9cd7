"""What a user defines, and the experiment that runs from it."""
