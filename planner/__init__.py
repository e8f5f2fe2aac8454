"""What should happen: request, evidence, capabilities, task graph and strategies. Pure."""
