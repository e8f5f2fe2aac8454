"""The confined workers: Landlock, seccomp, and the way to ask a worker."""
