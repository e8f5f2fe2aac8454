"""What the past runs of scheduled jobs cost, and which changes would make them cheaper."""
