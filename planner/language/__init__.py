"""From words to names, clauses and mentions. The words themselves are data, in `planner/languages/`."""
