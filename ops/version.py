"""Hermes's installer leaves no package metadata to ask. A test holds this to pyproject.toml and plugin.yaml."""

VERSION = "0.1.0"
