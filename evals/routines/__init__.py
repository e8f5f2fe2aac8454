"""Routines tried on past runs: what to propose for each job, what one would have saved, and what it did save."""
