"""Starts other programs: Python, Hermes's command and its scheduled scripts."""
