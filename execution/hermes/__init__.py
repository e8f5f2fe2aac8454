"""Every hook and middleware that the plugin registers with Hermes."""
