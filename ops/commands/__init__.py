"""One module for each command. Each has `configure(parser)` and `run(options) -> int`."""
