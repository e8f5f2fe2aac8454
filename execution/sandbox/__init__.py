"""The confined workers: Landlock, seccomp and the pipe to them."""
