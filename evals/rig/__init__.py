"""A real Hermes in a scratch home, talking to a scripted model on loopback."""
