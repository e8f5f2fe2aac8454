"""Makes and undoes changes to scheduled jobs, and connects them to Hermes."""
