"""Decides on each gated call: it runs, or a person is asked, or it waits in the queue."""
