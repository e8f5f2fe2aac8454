"""A person's changes to the rungs, for reads and writes alike. No turn imports it."""
