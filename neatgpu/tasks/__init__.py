"""The Task contract and its kinds."""
