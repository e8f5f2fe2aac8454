"""Errors that a person can act on. The message is one line: the cause, then the remedy."""


class PlannerError(Exception):
    """An error that a person can act on. A command that meets one exits 2, and a live turn falls back."""


class Refusal(PlannerError):
    """A deliberate no. A command that meets one exits 1."""


class RequestError(PlannerError):
    """The request is malformed or past a limit. That is no fault of the layer."""


class PlanError(PlannerError):
    """A strategy produced a graph that cannot be run."""
