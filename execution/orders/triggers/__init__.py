"""Starts work orders from events: files that arrive or change, and Hermes's webhooks."""
