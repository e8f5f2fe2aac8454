"""Rules for what is worth reading ahead."""
