"""A genome with its observation encoding and action decoding."""
