"""The parts of speed.py. Each system is timed by a function that runs in a process of its own."""
