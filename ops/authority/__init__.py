"""What `promote`, `demote`, `pause` and `resume` do."""
