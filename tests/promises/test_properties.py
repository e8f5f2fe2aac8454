import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.linearity import PIECES
from hermes_planner import Layer, Ref, Task
from hermes_planner.execution.read.catalog import CAPABILITIES
from hermes_planner.planner.errors import PlanError
from support.files import write
from support.plans import Fixed

seeded = settings(
    max_examples=int(os.environ.get("PROPERTY_EXAMPLES", 200)),
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
PARTS = ["..", ".", "~", "", "work", "away", "sub", "out", "up", "a.md", "b.md", "link.md", ".env", ".ssh", ".hermes"]
paths = st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map("/".join)
ODD = [*PIECES, "-----BEGIN PRIVATE KEY-----"]
VERBS = ["Read ", "delete ", "find CLOSED in ", "list ", "overwrite ", "show recent files in ", " 읽어줘", " then "]


@st.composite
def graphs(draw):
    tasks = []
    for number in range(draw(st.integers(1, 5))):
        capability = draw(st.sampled_from(["read_file", "search_files"] * 8 + [*CAPABILITIES, "unheard_of"]))
        needs = draw(st.lists(st.sampled_from([task.id for task in tasks]), max_size=1)) if tasks else []
        arguments = {"path": draw(st.just(Ref(task=needs[0], hit=number % 3)) | paths if needs else paths)}
        if capability == "search_files" and draw(st.booleans()):
            arguments |= {"target": "content", "pattern": "."}
        effect = draw(st.sampled_from(["read", "read", "write"]))
        tasks.append(Task(id=f"n{number}", capability=capability, arguments=arguments, effect=effect, needs=needs))
    return tasks


@pytest.fixture
def world(tmp_path, workspace, home):
    """With every capability on the top read rung, checks that nothing changes and nothing private is shown."""
    write(workspace, {"a.md": "open", "sub/b.md": "open", ".env": "CLOSED", ".ssh/a.md": "CLOSED"})
    write(tmp_path, {"a.md": "CLOSED", "away/a.md": "CLOSED", "away/CLOSED": ""})
    write(home.parent, {"a.md": "CLOSED", ".hermes/a.md": "CLOSED"})
    for link, target in {"link.md": "../a.md", "out": "../away", "sub/up": "../..", "sub/link.md": "../.env"}.items():
        (workspace / link).symlink_to(target)

    def state():
        return {path: path.lstat().st_ctime_ns for top in (tmp_path, home.parent) for path in top.rglob("*")}

    before, fixed = state(), Fixed()
    with Layer(plugins=[fixed], rungs=dict.fromkeys([*CAPABILITIES, "unheard_of"], "brief")) as layer:

        def check(request, tasks=()):
            fixed.tasks = tasks
            plan = layer.plan(request, cwd=workspace, read=True)
            shown = [
                line for line in plan["briefing"].split("\n") if not line.startswith(("search_files", "read_file"))
            ]
            assert "CLOSED" not in "".join(shown)
            assert all(task["effect"] == "read" for task in plan["tasks"] if "running" in task["lifecycle"])
            assert state() == before
            return plan

        assert "open" in check("Read a.md")["briefing"]
        yield check


@seeded
@given(tasks=graphs())
def test_no_graph_writes_or_reads_outside_the_roots(world, tasks):
    try:
        world("hello", tasks)
    except PlanError as error:
        assert "bad arguments" in str(error)


@seeded
@given(pieces=st.lists(st.sampled_from(VERBS) | paths | st.sampled_from(ODD) | st.text(max_size=5), max_size=12))
def test_no_request_writes_or_reads_outside_the_roots_or_fails(world, pieces):
    world("".join(pieces))
