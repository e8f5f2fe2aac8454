"""Where the money goes, from Hermes's own history: the bill, the jobs that are broken, and the remedies."""
