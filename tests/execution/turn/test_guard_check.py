import time
from types import SimpleNamespace

from hermes_planner import Host, Layer
from hermes_planner.execution.turn import boundary, screening
from support.files import write


def test_a_slow_guard_that_only_looks_costs_a_search_its_last_hits_and_not_the_briefing(workspace, home, monkeypatch):
    write(workspace, {f"file{number:02}.md": "a walrus" for number in range(12)})
    write(home / "plugin-data/planner", {"config.toml": "deadline_ms = 60000"})
    asked = []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 3 * len(asked))
    monkeypatch.setattr(screening, "time", clock)
    monkeypatch.setattr(boundary, "time", clock)
    with Layer(flags=["SHADOW", "READ"]) as layer:
        turn = layer.begin("Which files mention walrus?", cwd=workspace, host=lambda: Host(guard=asked.append))
    quoted = [name for name in sorted(path.name for path in workspace.iterdir()) if f"{name}:1:" in turn.briefing]
    assert 0 < len(quoted) < 12 and f"left out: {12 - len(quoted)} " in turn.briefing
    assert {*quoted, *(str(workspace / name) for name in quoted)} <= {call.arguments["path"] for call in asked}
