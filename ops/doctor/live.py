"""Proves promises 1 to 3, the gate and each feature that is on, in a scratch home with a stand-in model."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...evals.rig.model import ScriptedModel, reads_unless_given
from ...evals.rig.scratch import ScratchHermes
from ...execution.installed.hermes_command import hermes_command
from ...execution.installed.installation import has_entry_point
from ...execution.receipts.receipt import RecordedTurn
from ...execution.receipts.store import ReceiptStore
from .checks import Check
from .live_features import TRIALS
from .live_gate import try_the_gate

QUESTION, ANSWER = "What is the ceiling in budget.md?", "4,200 EUR"
SHADOW, READ = ("SHADOW",), ("SHADOW", "READ")
REMEDY = "leave the flags off on this Hermes, and report this with its version"
# An extension whose strategy fails in the way that the environment names.
_FAULTY = """
import os, sys, time, pluggy

@pluggy.HookimplMarker("hermes_planner")
def strategies():
    faults = {"exit": lambda *_: sys.exit(3), "hang": lambda *_: time.sleep(3600)}
    return [faults[os.environ["PLANNER_DOCTOR_FAULT"]]]
"""


class _Installation:
    def __init__(self, folder: Path, model: ScriptedModel) -> None:
        self.hermes, self._model = ScratchHermes(folder, model.url), model
        self.hermes.executable = hermes_command(self.hermes.home)[0]
        (self.hermes.workspace / "budget.md").write_text(f"The ceiling is {ANSWER}.\n")
        if not has_entry_point():
            (self.hermes.home / "plugins").mkdir()
            (self.hermes.home / "plugins" / "planner").symlink_to(Path(__file__).resolve().parents[2])

    def ask(self, flags: tuple[str, ...]) -> tuple[list[bytes] | None, RecordedTurn | None]:
        """What the model was sent, if Hermes answered, and the turn's receipt, if it left exactly one."""
        self._model.received.clear()
        store = ReceiptStore(self.hermes.data)
        before = store.count()
        try:
            answered = ANSWER in self.hermes.run("chat", "-Q", "-q", QUESTION, flags=flags).stdout
        except subprocess.TimeoutExpired:
            answered = False
        turn = next(store.turns(), None) if store.count() == before + 1 else None
        return list(self._model.received) if answered else None, turn

    def install_fault(self, fault: str) -> None:
        package = self.hermes.user_home / ".site" / "faulty-1.dist-info"
        package.mkdir(parents=True, exist_ok=True)
        (package / "METADATA").write_text("Name: faulty\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[hermes_planner]\nfaulty = faulty\n")
        (package.parent / "faulty.py").write_text(_FAULTY)
        self.hermes.extra_environment |= {"PYTHONPATH": str(package.parent), "PLANNER_DOCTOR_FAULT": fault}


def count_checks(flags: set[str]) -> int:
    return 8 + sum(trial.flag in flags for trial in TRIALS)


def prove_live(flags: set[str]) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(reads_unless_given("budget.md", ANSWER)) as model:
        scratch = _Installation(Path(folder), model)
        scratch.hermes.configure(plugins={"enabled": []})
        plain, _ = scratch.ask(())
        if plain is None or len(plain) != 2:
            yield Check(
                "live: Hermes alone", "fault", f"it gave no answer in two calls, so nothing is proved; {REMEDY}"
            )
            return
        scratch.hermes.configure(plugins={"enabled": ["planner"]})
        yield from _promises(scratch, plain)
        yield from try_the_gate(scratch.hermes, model)
        for number, trial in enumerate(trial for trial in TRIALS if trial.flag in flags):
            yield trial.check(_Installation(Path(folder, str(number)), model).hermes, model)


def _promises(scratch: _Installation, plain: list[bytes]) -> Iterator[Check]:
    sent, turn = scratch.ask(("READ",))
    yield _judged("off is off", sent == plain and not scratch.hermes.data.exists(), "the same bytes, no file", turn)

    # The verdict must not turn on how busy the machine is. The time taken is shown instead.
    scratch.hermes.configure_planner("deadline_ms = 20000")
    sent, turn = scratch.ask(SHADOW)
    recorded = turn and turn.decision == "shadow" and turn.scores and turn.scores.recall == 1
    yield _judged("shadow is invisible", sent == plain and recorded, "the same bytes, one receipt", turn)

    sent, turn = scratch.ask(READ)
    saved = sent and len(sent) == 1 and turn and turn.decision == "brief"
    yield _judged("a call is saved", saved, f"one call for two, in {turn and turn.held_ms} ms", turn)

    for name, config, fault, cause in (
        ("a broken config", "not = valid = toml", None, "config"),
        ("SystemExit", "deadline_ms = 20000", "exit", "error"),
        ("a hang", "deadline_ms = 2000", "hang", "deadline"),
    ):
        scratch.hermes.configure_planner(config)
        if fault:
            scratch.install_fault(fault)
        sent, turn = scratch.ask(READ)
        yield _judged(f"survives {name}", sent == plain and turn and turn.cause == cause, "the old path", turn)


def _judged(name: str, held: object, expected: str, turn: RecordedTurn | None) -> Check:
    if held:
        return Check(f"live: {name}", "ok", expected)
    seen = f"{turn.decision}: {turn.reason}" if turn else "no receipt"
    return Check(f"live: {name}", "fault", f"did not hold ({seen}); {REMEDY}")
