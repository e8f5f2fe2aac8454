"""What the layer would have done on Hermes's own history."""
