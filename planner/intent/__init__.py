"""Rules for what the user wants done, and its risk."""
