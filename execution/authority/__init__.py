"""The rungs in force, and the changes to them."""
