"""What the installed Hermes has and says: its private names, verdicts, config, jobs and prices. No hook is here."""
