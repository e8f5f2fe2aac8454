"""Accepted recipes, as the layer sees them through the hook specs."""
