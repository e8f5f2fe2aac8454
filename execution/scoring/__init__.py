"""Compares a plan with the calls that the agent really made."""
