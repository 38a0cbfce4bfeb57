"""Whole runs: the generation loop, its champion, its folder and its display."""
