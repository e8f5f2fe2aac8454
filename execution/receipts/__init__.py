"""The record: one immutable receipt for each governed action."""
