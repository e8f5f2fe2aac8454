"""How much of a recurring request's leading reads is planned after five examples, on a generated history."""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hermes_planner.evals.golden.cases import load_cases
from hermes_planner.evals.golden.suite import SHIPPED
from hermes_planner.evals.habits.recipe_store import MAX_RECIPES, store_recipe
from hermes_planner.evals.habits.reflection import reflect
from hermes_planner.execution.host import Host
from hermes_planner.execution.layer import Layer
from hermes_planner.planner.prefetch.recipes import Read, Recipe

SEED = 7
EXAMPLES = 5
LATER_TURNS = 10
STRAY_FILES = 40
OPENINGS = ("how's {} doing", "morning report on {}", "anything new with {}", "run the check on {} for 2026-03-{:02}")
SUBJECTS = ("the server", "the shop", "billing", "the garden", "our backups", "the newsletter", "payroll", "the fleet")
# Each names the same subject, and must be planned as before.
NEAR_MISSES = ("restart {}", "how's {} doing compared with last year", "no morning report on {}", "{}")

Step = Sequence[tuple[str, dict[str, Any]]]


def session(number: int, cwd: Path | None, *turns: tuple[str, Sequence[Step]], source: str = "cli") -> dict[str, Any]:
    """A conversation as Hermes exports it. A turn is a request, and the tool calls of each model call."""
    messages: list[dict[str, Any]] = []
    for request, steps in turns:
        messages.append({"role": "user", "content": request, "timestamp": 1.7e9 + number * 86_400 + len(messages)})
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


class _Routine:
    """Recurring requests, each with one to four files. The agent skips a file, or strays to another, by chance."""

    def __init__(self, workspace: Path, skip: float, stray: float, subjects: int) -> None:
        self._chance, self._skip, self._stray = random.Random(SEED), skip, stray
        habits = [(opening, subject) for subject in SUBJECTS[:subjects] for opening in OPENINGS]
        self.files = {habit: [f"d{n}/f{k}.txt" for k in range(1 + n % 7 % 4)] for n, habit in enumerate(habits)}
        self._strays = [f"other/o{n}.txt" for n in range(STRAY_FILES)]
        for name in (*self._strays, *(name for names in self.files.values() for name in names)):
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text("fine\n")

    def turn(self, habit: tuple[str, str], day: int) -> tuple[str, list[str]]:
        chance, words = self._chance, habit[0].format(habit[1], day)
        typed = chance.choice([words, f"{words.capitalize()}?", f"{words}, please", f"Hey, {words}."])
        paths = [path for path in self.files[habit] if chance.random() >= self._skip]
        return typed, paths + [chance.choice(self._strays)] * (chance.random() < self._stray)

    def one_off(self, request: str) -> tuple[str, list[str]]:
        return request, [self._chance.choice(self._strays)]


def learning(skip: float, stray: float, others: Sequence[str], subjects: int = len(SUBJECTS)) -> dict[str, Any]:
    """`others` are requests that must be planned as before. Every proposed recipe is stored, unchecked."""
    with tempfile.TemporaryDirectory() as name:
        home, workspace = Path(name).resolve() / "home", Path(name).resolve() / "work"
        routine = _Routine(workspace, skip, stray, subjects)
        others = [*others, *(near.format(subject) for near in NEAR_MISSES for subject in SUBJECTS[:subjects])]
        past = [routine.turn(habit, day) for day in range(1, EXAMPLES + 1) for habit in routine.files]
        past += map(routine.one_off, others)
        sessions = (session(n, workspace, (request, [reading(*paths)])) for n, (request, paths) in enumerate(past))
        proposals = reflect(home, Host(), export(Path(name) / "history.jsonl", sessions)).recipes
        later = [routine.turn(habit, 10 + day) for day in range(LATER_TURNS) for habit in routine.files]
        with Layer(home, flags=(), plugins=()) as layer:

            def planned(request: str) -> set[object]:
                tasks = layer.plan(request, cwd=workspace)["tasks"]
                return {str(task["arguments"]["path"]) for task in tasks if task["capability"] == "read_file"}

            before = [layer.plan(request, cwd=workspace) for request in others]
            foreseen_before = sum(len(planned(request) & {*paths}) for request, paths in later)
            for proposal in proposals:
                store_recipe(home, proposal.recipe, [])
            changed = sum(
                layer.plan(request, cwd=workspace) != plan for request, plan in zip(others, before, strict=True)
            )
            pairs = [(planned(request), set(paths)) for request, paths in later]
    foreseen, made = sum(len(plan & paths) for plan, paths in pairs), sum(len(paths) for _, paths in pairs)
    return {
        "skip": skip,
        "stray": stray,
        "recurring_requests": len(routine.files),
        "recipes": len(proposals),
        "leading_reads": made,
        "planned_before": round(foreseen_before / made, 3),
        "planned_after": round(foreseen / made, 3),
        "precision": round(foreseen / max(sum(len(plan) for plan, _ in pairs), 1), 3),
        "other_requests": len(others),
        "other_plans_changed": changed,
    }


def costs() -> dict[str, float]:
    """In processor time, which a busy machine disturbs least."""
    with tempfile.TemporaryDirectory() as name:
        home, workspace = Path(name).resolve() / "home", Path(name).resolve() / "work"
        routine = _Routine(workspace, 0.1, 0.1, len(SUBJECTS))
        habits = list(routine.files)
        turns = [
            routine.turn(habits[n % 32], n % 28) if n % 5 == 0 else routine.one_off(f"x{n}") for n in range(20_000)
        ]
        sessions = (session(n, workspace, (request, [reading(*paths)])) for n, (request, paths) in enumerate(turns))
        history = export(Path(name) / "history.jsonl", sessions)
        started = time.process_time()
        reflect(home, Host(), history)
        figures = {"reflect_20000_turns_s": round(time.process_time() - started, 1)}
        reads = (Read(capability="read_file", arguments={"path": "d0/f0.txt"}),)
        for number in range(MAX_RECIPES):
            store_recipe(
                home / "full", Recipe(id=f"r{number}", request=f"how is unit u{number} doing", reads=reads), []
            )
        times: dict[Path, list[float]] = {home: [], home / "full": []}
        with Layer(home, flags=(), plugins=()) as bare, Layer(home / "full", flags=(), plugins=()) as full:
            for layer, spent in list(zip((bare, full), times.values(), strict=True)) * 300:
                started = time.process_time()
                layer.plan("how is the server doing", cwd=workspace / "d0")
                spent.append(time.process_time() - started)
    without, with_all = map(statistics.median, times.values())
    return figures | {f"turn_cost_of_{MAX_RECIPES}_recipes_ms": round((with_all - without) * 1000, 2)}


def measure() -> dict[str, Any]:
    others = sorted({case.request for case in load_cases(SHIPPED.cases).values()})
    noise = ((0, 0), (0.05, 0.1), (0.1, 0.2), (0.25, 0.5))
    return {"seed": SEED, "learning": [learning(skip, stray, others) for skip, stray in noise], **costs()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
