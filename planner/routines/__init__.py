"""Learns a routine from a scheduled job's past runs, and decides when it may act in the model's place."""
