"""Exports, and a stand-in for the neat-python package."""
