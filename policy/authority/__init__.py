"""The ladder, the verdicts and the scopes."""
