"""How long `report` and the other commands on the record take with 100,000 receipts, from the start of the process.

The receipts are generated: the real layer plans and reads for a scripted agent, and those turns are then stored many
times over.
"""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_planner.execution.authority.state import current
from hermes_planner.execution.layer import Layer
from hermes_planner.execution.plugins.hookspecs import hookimpl
from hermes_planner.execution.receipts.entry import ReceiptEntry, ago, new_receipt_id
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder, make_private

from .timing import run_command

RECEIPTS = 100_000
DISTINCT_TURNS = 400
DAYS = 30
RUNS = 5
_FILES = ("budget.md", "notes.md", "deploy.sh", "todo.txt", "server.log", "README.md")
Calls = list[tuple[str, dict[str, str]]]


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        home = generate(Path(scratch), RECEIPTS)
        store = ReceiptStore(data_folder(home))
        figures: dict[str, Any] = {"receipts": store.count(), "store_mb": round(store.path.stat().st_size / 2**20)}
        for name, options in {"terminal": [], "json": ["--json"], "html": ["--html", f"{scratch}/page.html"]}.items():
            figures[f"report_{name}"] = run_command(home, "report", *options, times=RUNS).times
        started = time.monotonic()
        for _ in range(100):
            current(data_folder(home))
        figures["read_authority_ms"] = round((time.monotonic() - started) * 10, 2)
        figures["verify"] = run_command(home, "receipts", "verify").times
        figures["export"] = run_command(home, "receipts", "export").times
        figures["prune"] = run_command(home, "receipts", "prune", "--older-than", f"{DAYS // 2}d").times
        figures["receipts_after_prune"] = store.count()
        figures["store_mb_after_prune"] = round(store.path.stat().st_size / 2**20)
    return figures


def generate(scratch: Path, receipts: int) -> Path:
    """A home whose record holds this many turns, spread over the last days."""
    chance, home = random.Random(1), scratch / "home"
    turns = _play(scratch, chance)
    ages = sorted((chance.triangular(0, DAYS, 0) * 86_400 for _ in range(receipts)), reverse=True)

    def entries() -> Iterator[ReceiptEntry]:
        for number, age in enumerate(ages):
            receipt, when = new_receipt_id(), ago(age)
            for entry in turns[number % len(turns)]:
                body = entry.body | {"time" if entry.phase == "open" else "closed": when}
                yield entry.model_copy(update={"receipt": receipt, "body": body})

    ReceiptStore(data_folder(home)).extend(entries())
    return home


def _play(scratch: Path, chance: random.Random) -> list[list[ReceiptEntry]]:
    work, entries = scratch / "work", list[ReceiptEntry]()
    work.mkdir()
    for name in _FILES:
        (work / name).write_text(f"A line of {name}.\n" * chance.randint(10, 120))
    (make_private(data_folder(scratch / "played")) / "config.toml").write_text("deadline_ms = 30000\nholdout = 0.25\n")

    class Listener:
        @hookimpl
        def receipt_sinks(self) -> list[Any]:
            return [entries.append]

    with Layer(scratch / "played", flags=["SHADOW", "READ"], plugins=[Listener()]) as layer:
        for _ in range(DISTINCT_TURNS):
            request, reads, others = _errand(chance)
            platform = chance.choice(["cli", "cli", "cli", "cron"])
            cwd = work if chance.random() < 0.99 else work / "removed"
            with layer.begin(request, cwd=cwd, platform=platform) as turn:
                took_the_briefing = turn.briefing and chance.random() < 0.93
                tokens = 13_600 + chance.randint(0, 6_000) + len(turn.briefing) // 4
                for tool, arguments in others if took_the_briefing else reads + others:
                    turn.saw_model_call(tokens)
                    turn.saw_tool_call(tool, arguments)
                    tokens += 400
                turn.saw_model_call(tokens)
    turns: dict[str, list[ReceiptEntry]] = {}
    for entry in entries:
        turns.setdefault(entry.receipt, []).append(entry)
    return list(turns.values())


def _errand(chance: random.Random) -> tuple[str, Calls, Calls]:
    """A request, the reads that it calls for, and what else the agent does."""
    name, other = chance.sample(_FILES, 2)
    read: Calls = [("read_file", {"path": name})] * (chance.random() < 0.9)
    search: Calls = [("search_files", {"pattern": "backup", "target": "content"})] * (chance.random() < 0.85)
    recall: Calls = [("session_search", {"query": "backup"})] * (chance.random() < 0.75)
    listing: Calls = [("search_files", {"pattern": "*", "target": "files"})] * (chance.random() < 0.8)
    script: Calls = [("read_file", {"path": "deploy.sh"})]
    errands: list[tuple[str, Calls, Calls]] = [
        (f"Summarise {name}", read, []),
        (f"What does {name} say about backups?", read, [("read_file", {"path": other})] * (chance.random() < 0.2)),
        ("Fix the typo in deploy.sh", listing + script, [("patch", {"path": "deploy.sh"})]),
        ('Which files mention "backup"?', search, []),
        ("What did we decide about the backup last week?", recall, []),
        ("How is the server doing?", [], [("terminal", {"command": "uptime"}), ("read_file", {"path": "server.log"})]),
        ("Thanks, that is all", [], [("memory", {"action": "add"})] * (chance.random() < 0.2)),
    ]
    return chance.choices(errands, weights=[5, 4, 3, 3, 2, 1, 3])[0]


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
