"""The little of Hermes that the proxy asks, for a Python on which Hermes cannot be installed."""
