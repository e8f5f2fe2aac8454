"""Runs the agent's shell commands where the kernel limits what they can change.

`launcher`, `supervisor`, `copies` and `limits` run as a package of their own in a bare Python, once for each command.
So they import only each other and the quickest parts of the standard library.
"""
