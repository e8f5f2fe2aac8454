"""Runs each MCP server once for all Hermes processes."""
