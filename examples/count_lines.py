"""A read capability from outside the package: python count_lines.py "How many lines are in budget.md?"

The worker imports this module before it is confined, and calls `count_lines` afterwards.
"""

import sys

from hermes_planner import Finding, Layer, Passage, Reader, Record, hookimpl, read_allowed


class Arguments(Record):
    path: str


def count_lines(arguments, access):
    lines = read_allowed(arguments["path"], access).splitlines()
    return Finding((Passage(f"{len(lines)} lines", arguments["path"]),))


def wanted(request, evidence):
    asked = "how many lines" in request.text.lower()
    return [{"path": entry.path} for entry in evidence.entries if asked and entry.path in request.text]


@hookimpl
def read_capabilities():
    return [Reader(name="count_lines", arguments=Arguments, function="count_lines:count_lines", wanted=wanted)]


if __name__ == "__main__":
    with Layer(plugins=[sys.modules[__name__]], rungs={"count_lines": "brief"}) as layer:
        print(layer.plan(sys.argv[1], read=True)["briefing"])
