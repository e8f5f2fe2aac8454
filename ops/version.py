"""Hermes's installer leaves no package metadata to ask. A test holds these to pyproject.toml and plugin.yaml."""

VERSION = "0.1.0"
# Hermes itself does not check the manifest's floor.
OLDEST_HERMES = "0.19.0"
