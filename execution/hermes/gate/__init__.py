"""The write gate's side in Hermes."""
