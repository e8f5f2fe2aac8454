"""One turn, from the request to its receipt."""
