"""The context engine: what is known before planning."""
