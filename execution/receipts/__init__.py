"""One immutable receipt for each governed action."""
