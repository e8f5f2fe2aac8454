"""How much of a habit's reads is planned for a new wording after five examples, and what learning costs."""

import json
import random
import statistics
import tempfile
import time
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from hermes_planner.evals.golden.cases import load_cases
from hermes_planner.evals.golden.suite import SHIPPED
from hermes_planner.evals.habits.reflection import reflect
from hermes_planner.execution.host import Host
from hermes_planner.execution.layer import Layer
from hermes_planner.execution.plugins.recipes import MAX_RECIPES
from hermes_planner.execution.scoring.calls import as_reads, recorded_call
from hermes_planner.ops.proposals.habits import store_recipe
from hermes_planner.planner.calls import Call
from hermes_planner.planner.prefetch.recipes import Recipe

from .timing import run_command

EXAMPLES = 5
SEEDS = 10
STRAY_FILES = 40
START = 1.7e9
WORDINGS = tomllib.loads(Path(__file__).with_name("habit_wordings.toml").read_text(encoding="utf-8"))

Step = Sequence[tuple[str, dict[str, Any]]]


def session(number: int, cwd: Path | None, *turns: tuple[str, Sequence[Step]], source: str = "cli") -> dict[str, Any]:
    """A conversation as Hermes exports it. A turn is a request, and the tool calls of each model call."""
    messages: list[dict[str, Any]] = []
    for request, steps in turns:
        messages.append({"role": "user", "content": request, "timestamp": START + number * 86_400 + len(messages)})
        for step in filter(None, steps):
            calls = [
                {"id": f"c{number}-{len(messages)}-{n}", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for n, (name, arguments) in enumerate(step)
            ]
            messages.append({"role": "assistant", "tool_calls": calls})
            messages += [{"role": "tool", "tool_call_id": call["id"], "content": '{"content": ""}'} for call in calls]
        messages.append({"role": "assistant", "content": "Done."})
    return {"id": f"s{number}", "source": source, "cwd": cwd and str(cwd), "messages": messages}


def export(path: Path, sessions: Iterable[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(one) + "\n" for one in sessions), encoding="utf-8")
    return path


def reading(*paths: str) -> Step:
    return [("read_file", {"path": path}) for path in paths]


class _Operator:
    """Has the habits of `WORDINGS`. The agent skips a usual read, or strays to another, by chance."""

    def __init__(self, scratch: Path, seed: int, skip: float, stray: float) -> None:
        self.home, self.workspace = scratch.resolve() / "home", scratch.resolve() / "work"
        self.chance, self._skip, self._stray = random.Random(seed), skip, stray

    def calls(self, habit: dict[str, Any], name: str, day: date) -> Step:
        usual = [call for call in habit["calls"] if self.chance.random() >= self._skip]
        strays = [self.stray_file()] * (self.chance.random() < self._stray)
        return [self._call(call.format(name=name.replace(" ", "-"), day=day)) for call in (*usual, *strays)]

    def stray_file(self) -> str:
        return _made(self.workspace, f"other/o{self.chance.randrange(STRAY_FILES)}.txt")

    def _call(self, spelled: str) -> tuple[str, dict[str, Any]]:
        if spelled.startswith("$ "):
            return "terminal", {"command": spelled[2:]}
        if spelled.startswith("@"):
            _made(self.home, f"skills/{spelled[1:]}/SKILL.md")
            return "skill_view", {"name": spelled[1:]}
        return "read_file", {"path": _made(self.workspace, spelled)}


def _made(folder: Path, name: str) -> str:
    if not (folder / name).exists():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("fine\n")
    return name


def _day(number: int) -> date:
    return date.fromtimestamp(START + number * 86_400)


def trial(seed: int, skip: float, stray: float, others: Sequence[str]) -> Counter[str]:
    """Five wordings of each habit are learned from, and the rest asked, of other names. `others` must not change."""
    with tempfile.TemporaryDirectory() as scratch:
        operator, counts = _Operator(Path(scratch), seed, skip, stray), Counter[str]()
        chance, workspace, names = operator.chance, operator.workspace, WORDINGS["names"]
        past: list[tuple[str, str, dict[str, Any] | None]] = [
            (r, "", None) for r in chance.sample(others, len(others) // 2)
        ]
        later = []
        for habit in WORDINGS["habits"]:
            shuffled = zip(
                chance.sample(habit["wordings"], len(habit["wordings"])), chance.sample(names, len(names)), strict=False
            )
            turns = [(wording.format(name=name), name, habit) for wording, name in shuffled]
            past += turns[:EXAMPLES]
            later += [(request, operator.calls(habit, name, date.today())) for request, name, _ in turns[EXAMPLES:]]
        chance.shuffle(past)
        sessions = [
            session(
                n,
                workspace,
                (request, [operator.calls(habit, name, _day(n)) if habit else reading(operator.stray_file())]),
            )
            for n, (request, name, habit) in enumerate(past)
        ]
        proposals = reflect(operator.home, Host(), export(Path(scratch, "history.jsonl"), sessions)).recipes
        near = [request for habit in WORDINGS["habits"] for request in habit["near"]]
        with Layer(operator.home, flags=(), plugins=()) as layer:
            for proposal in (proposal for proposal in proposals if proposal.clears_the_bar):
                store_recipe(operator.home, proposal.recipe, [])

            def learned(request: str) -> list[dict[str, Any]]:
                tasks = layer.plan(request, cwd=workspace)["tasks"]
                return [task for task in tasks if task["rule_id"].startswith("recipe-")]

            for request, calls in later:
                made = [(read.tool, read.arguments) for call in calls for read in as_reads(recorded_call(Call(*call)))]
                tasks = layer.plan(request, cwd=workspace)["tasks"]
                planned = [(task["capability"], task["arguments"]) for task in tasks if task["verdict"] == "brief"]
                counts.update(made=len(made), planned=len(planned), right=sum(read in made for read in planned))
            counts.update(unrelated=len(others), unrelated_changed=sum(map(bool, map(learned, others))))
            counts.update(near=len(near), near_changed=sum(map(bool, map(learned, near))))
    return counts


def learning(skip: float, stray: float, others: Sequence[str], seeds: int = SEEDS) -> dict[str, float]:
    counts = sum((trial(seed, skip, stray, others) for seed in range(seeds)), Counter[str]())
    return {
        "skip": skip,
        "stray": stray,
        "leading_reads": counts["made"],
        "planned": round(counts["right"] / counts["made"], 3),
        "precision": round(counts["right"] / max(counts["planned"], 1), 3),
        **{name: counts[name] for name in ("unrelated", "unrelated_changed", "near", "near_changed")},
    }


def _long_history(operator: _Operator, turns: int) -> Iterator[dict[str, Any]]:
    """A fifth are habits. The rest have 5 to 40 words of a skewed vocabulary, and read a few of 2,000 files."""
    chance = operator.chance
    vocabulary = ["".join(chance.choices("abcdefghiklmnoprstu", k=6)) for _ in range(8_000)]

    def turn(day: date) -> tuple[str, Sequence[Step]]:
        if chance.random() < 0.2:
            habit, name = chance.choice(WORDINGS["habits"]), chance.choice(WORDINGS["names"])
            return chance.choice(habit["wordings"]).format(name=name), [operator.calls(habit, name, day)]
        words = (vocabulary[int(len(vocabulary) ** chance.random()) - 1] for _ in range(chance.randint(5, 40)))
        paths = [
            _made(operator.workspace, f"p{n % 40}/m{n}.py") for n in (int(2_000 ** chance.random()) for _ in range(3))
        ]
        return " ".join(words), [reading(*paths[:2]), reading(paths[2]), [("patch", {"path": paths[0]})]]

    return (session(n, operator.workspace, *(turn(_day(n)) for _ in range(20))) for n in range(turns // 20))


def costs() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        operator = _Operator(Path(scratch), 0, 0.05, 0.1)
        home, workspace = operator.home, operator.workspace
        run = run_command(
            home, "reflect", str(export(Path(scratch, "history.jsonl"), _long_history(operator, 20_000))), "--json"
        )
        found = json.loads(run.output)
        reads = (Call("read_file", {"path": "ops/pulse.txt"}),)
        for number in range(MAX_RECIPES):
            examples = tuple(f"{opening} unit u{number} doing" for opening in ("how is", "say how", "is the"))
            recipe = Recipe(
                id=f"r{number}", request=examples[0], reads=reads, keywords=(f"u{number}",), examples=examples
            )
            store_recipe(home / "full", recipe, [])
        times: list[list[float]] = [[], []]
        with Layer(home, flags=(), plugins=()) as bare, Layer(home / "full", flags=(), plugins=()) as full:
            for layer, spent in list(zip((bare, full), times, strict=True)) * 300:
                started = time.process_time()
                layer.plan("how is the garden doing", cwd=workspace / "ops")
                spent.append(time.process_time() - started)
    without, with_all = map(statistics.median, times)
    return {
        "reflect": {"turns": found["turns"], "recipes": len(found["recipes"]), **run.times, "peak_mb": run.peak_mb},
        f"turn_cost_of_{MAX_RECIPES}_recipes_ms": round((with_all - without) * 1000, 2),
    }


def measure() -> dict[str, Any]:
    others = sorted({case.request for case in load_cases(SHIPPED.cases).values()})
    return {"learning": [learning(skip, stray, others) for skip, stray in ((0, 0), (0.05, 0.1))], **costs()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
