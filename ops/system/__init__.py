"""A path that stored commands name."""
