"""Changes to scheduled jobs at work: the opening that runs before the model, and the run that follows it."""
