"""The read side: a worker process that the kernel keeps from writing."""
