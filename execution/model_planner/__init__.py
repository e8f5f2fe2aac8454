"""Asks a model for a plan, when a person asks for that."""
