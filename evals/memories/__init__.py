"""What the operator has taught once, proposed as entries for Hermes's memory."""
