"""The write gate and its queue. Nothing on the read side imports this."""
