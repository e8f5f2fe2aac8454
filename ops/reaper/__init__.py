"""Finds and ends abandoned Hermes sessions."""
