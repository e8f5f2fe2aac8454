"""What may happen: flags, settings, the ladder, scope, verdicts and redaction. Pure."""
