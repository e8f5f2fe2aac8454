"""The rule strategy: small named rules that turn a request into a task graph."""
