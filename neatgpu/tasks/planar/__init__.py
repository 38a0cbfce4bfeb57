"""A user's task in the planar physics."""
