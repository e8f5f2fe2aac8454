"""Work orders: unattended requests, run by a real Hermes behind the write gate."""
