"""The public functions that set a run up and start it."""
