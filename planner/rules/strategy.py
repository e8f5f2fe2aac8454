"""From a request to a task graph."""

from ..evidence import Evidence
from ..graph import Plan, Task
from ..mentions import path_candidates
from ..request import Request


def plan(request: Request, evidence: Evidence) -> Plan:
    files = {entry.path for entry in evidence.entries if entry.kind == "file"}
    named = [path for path in path_candidates(request.text) if path in files][:20]
    reason = "named in the request"
    return Plan(
        tasks=tuple(
            Task(id=f"t{number}", capability="read_file", arguments={"path": path}, effect="read", reason=reason)
            for number, path in enumerate(named, 1)
        )
    )
