"""Reads what Hermes has stored of past sessions, and of its scheduled jobs."""
