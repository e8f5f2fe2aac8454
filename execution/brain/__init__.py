"""The Second Brain: the operator's notes."""
