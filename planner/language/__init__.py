"""Finds the names, clauses and topics in a request. The words themselves are data, in `planner/languages/`."""
