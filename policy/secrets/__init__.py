"""What may hold a secret."""
