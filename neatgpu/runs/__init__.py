"""The run loop, with its validation, its limits and its checkpoints."""
