"""What the estimates mean for those who run the experiment, and what to do, in plain words."""
