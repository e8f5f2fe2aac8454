"""From words to names, steps and mentions. The words themselves are data, in `planner/languages/`."""
