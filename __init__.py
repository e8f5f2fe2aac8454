"""A planner layer for Hermes Agent."""
