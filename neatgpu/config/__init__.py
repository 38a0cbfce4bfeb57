"""Settings, their checks and their TOML form."""
