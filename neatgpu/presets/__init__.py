"""Presets that suit any task, as TOML files of changes."""
