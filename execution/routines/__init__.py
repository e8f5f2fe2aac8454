"""Routines at work: the jobs that they serve, what is stored of them, and one run from its first step to its answer."""
