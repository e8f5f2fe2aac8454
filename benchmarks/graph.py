"""A graph of 50 trivial reads, in our executor and in LangGraph (the `bench` extra)."""

import json
import operator
import os
import tempfile
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypedDict

from hermes_planner.execution.layer import Layer
from hermes_planner.execution.plugins.hookspecs import hookimpl
from hermes_planner.planner.graph import Plan, Strategy, Task

from .timing import spread, timed

RUNS = 100
# Five waves of ten; each read needs the one before it in its column.
NEEDS = {f"f{number}": (f"f{number - 10}",) if number >= 10 else () for number in range(50)}


class Texts(TypedDict):
    texts: Annotated[list[str], operator.add]


class FiftyReads:
    @hookimpl
    def strategies(self) -> list[Strategy]:
        tasks = (
            Task(id=name, capability="read_file", arguments={"path": name}, effect="read", needs=needs)
            for name, needs in NEEDS.items()
        )
        plan = Plan(tasks=tuple(tasks))
        return [lambda request, evidence: plan]


def _in_langgraph(folder: Path) -> Any:
    os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
    langgraph = import_module("langgraph.graph")
    graph = langgraph.StateGraph(Texts)
    for name, needs in NEEDS.items():
        graph.add_node(name, lambda state, path=folder / name: {"texts": [path.read_text()]})
        graph.add_edge(needs[0] if needs else langgraph.START, name)
    return graph.compile()


def measure() -> dict[str, Any]:
    """Ours includes evidence, validation, policy, the pipe to the worker and the briefing. Theirs is compiled once."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        for name in NEEDS:
            Path(folder, name).write_text(f"text of {name}")
        theirs = partial(_in_langgraph(Path(folder)).invoke, {"texts": []})
        with Layer(home, flags=(), plugins=[FiftyReads()]) as layer:
            ours = partial(layer.plan, "hello", cwd=folder, read=True)
            assert ours()["briefing"].count("text of") == len(theirs()["texts"]) == len(NEEDS)
            pairs = [(timed(ours), timed(theirs)) for _ in range(RUNS)]
    our_times, their_times = (spread(list(times)) for times in zip(*pairs, strict=True))
    return {
        "ours": our_times,
        f"langgraph {version('langgraph')}": their_times,
        "ours_over_langgraph": round(our_times["median_ms"] / their_times["median_ms"], 2),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
