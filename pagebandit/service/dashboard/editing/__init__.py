"""Making and changing an experiment without a file, and the check before it is started."""
