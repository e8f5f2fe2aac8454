"""Measurements of speed and memory. Each module runs with python -m."""
