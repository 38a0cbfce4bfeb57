"""The search algorithms, a file for each, and their contract with the run loop."""
