"""The flags and config.toml."""
