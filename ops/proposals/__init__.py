"""What the layer proposes, and the one way to list, accept and remove it."""
