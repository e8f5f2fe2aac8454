"""Proves promises 1 to 3, the saved call and the gate on this Hermes, in a scratch home with a stand-in model."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...evals.rig.model import ScriptedModel, reads_unless_given
from ...evals.rig.scratch import ScratchHermes
from ...execution.hermes.installation import has_entry_point
from ...execution.receipts.store import Receipt
from ..system.hermes_command import hermes_command
from .checks import Check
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


class _Trial:
    def __init__(self, folder: Path, model: ScriptedModel) -> None:
        self.hermes, self._model = ScratchHermes(folder, model.url), model
        self.hermes.executable = hermes_command(self.hermes.home)[0]
        (self.hermes.workspace / "budget.md").write_text(f"The ceiling is {ANSWER}.\n")
        if not has_entry_point():
            (self.hermes.home / "plugins").mkdir()
            (self.hermes.home / "plugins" / "planner").symlink_to(Path(__file__).resolve().parents[2])

    def ask(self, flags: tuple[str, ...]) -> tuple[list[bytes] | None, Receipt]:
        """What the model was sent, if Hermes answered, and the turn's receipt, if it left exactly one."""
        self._model.received.clear()
        before = len(self.hermes.receipts())
        try:
            answered = ANSWER in self.hermes.run("chat", "-Q", "-q", QUESTION, flags=flags).stdout
        except subprocess.TimeoutExpired:
            answered = False
        receipts = self.hermes.receipts()
        return list(self._model.received) if answered else None, receipts[0] if len(receipts) == before + 1 else {}

    def install_fault(self, fault: str) -> None:
        package = self.hermes.user_home / ".site" / "faulty-1.dist-info"
        package.mkdir(parents=True, exist_ok=True)
        (package / "METADATA").write_text("Name: faulty\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[hermes_planner]\nfaulty = faulty\n")
        (package.parent / "faulty.py").write_text(_FAULTY)
        self.hermes.extra_environment |= {"PYTHONPATH": str(package.parent), "PLANNER_DOCTOR_FAULT": fault}


def prove_live() -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(reads_unless_given("budget.md", ANSWER)) as model:
        trial = _Trial(Path(folder), model)
        trial.hermes.configure(plugins={"enabled": []})
        plain, _ = trial.ask(())
        if plain is None or len(plain) != 2:
            yield Check(
                "live: Hermes alone", "fault", f"it gave no answer in two calls, so nothing is proved; {REMEDY}"
            )
            return
        trial.hermes.configure(plugins={"enabled": ["planner"]})
        yield from _promises(trial, plain)
        yield from try_the_gate(trial.hermes, model)


def _promises(trial: _Trial, plain: list[bytes]) -> Iterator[Check]:
    sent, receipt = trial.ask(("READ",))
    yield _judged("off is off", sent == plain and not trial.hermes.data.exists(), "the same bytes, no file", receipt)

    # The verdict must not turn on how busy the machine is. The time taken is shown instead.
    trial.hermes.configure_planner("deadline_ms = 20000")
    sent, receipt = trial.ask(SHADOW)
    recorded = receipt.get("decision") == "shadow" and (receipt.get("scores") or {}).get("recall") == 1
    yield _judged("shadow is invisible", sent == plain and recorded, "the same bytes, one receipt", receipt)

    sent, receipt = trial.ask(READ)
    saved = sent is not None and len(sent) == 1 and receipt.get("decision") == "brief"
    yield _judged("a call is saved", saved, f"one call for two, in {receipt.get('held_ms')} ms", receipt)

    trial.hermes.configure_planner("not = valid = toml")
    sent, receipt = trial.ask(READ)
    yield _judged(
        "survives a broken config", sent == plain and receipt.get("cause") == "config", "the old path", receipt
    )

    for fault, name, cause, deadline_ms in (
        ("exit", "SystemExit", "error", 20_000),
        ("hang", "a hang", "deadline", 2000),
    ):
        trial.hermes.configure_planner(f"deadline_ms = {deadline_ms}")
        trial.install_fault(fault)
        sent, receipt = trial.ask(READ)
        yield _judged(f"survives {name}", sent == plain and receipt.get("cause") == cause, "the old path", receipt)


def _judged(name: str, held: bool, expected: str, receipt: Receipt) -> Check:
    if held:
        return Check(f"live: {name}", "ok", expected)
    seen = f"{receipt['decision']}: {receipt['reason']}" if receipt else "no receipt"
    return Check(f"live: {name}", "fault", f"did not hold ({seen}); {REMEDY}")
