"""What the tallies prove, and where more traffic is worth spending to prove more."""
