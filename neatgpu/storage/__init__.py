"""Files on disk: their formats, their versions and the run folder. Everything here is plain data."""
