"""`doctor --live`: proves promises 1 to 3 and the gate on this machine's Hermes, in a scratch home."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...evals.rig.model import Body, Reply, ScriptedModel, reads_unless_given
from ...evals.rig.scratch import ScratchHermes
from ...execution.health import Health
from ...execution.installed.hermes_command import hermes_command
from ...execution.installed.installation import has_entry_point
from ...execution.processes import TimedOut
from ...execution.receipts.receipt import RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.write.confinement.command import obstacle
from ...planner.capabilities.tool_names import names_of
from ...planner.errors import PlannerError
from ...policy.settings.flags import PREFIX
from .trials import PATIENT, READ, TEXT, TRIALS, run_planner

QUESTION, ANSWER = "What is the ceiling in budget.md?", "4,200 EUR"
# An extension whose strategy fails in the way that the environment names.
_FAULTY = """
import os, sys, time, pluggy

@pluggy.HookimplMarker("hermes_planner")
def strategies():
    faults = {"exit": lambda *_: sys.exit(3), "hang": lambda *_: time.sleep(3600)}
    return [faults[os.environ["PLANNER_DOCTOR_FAULT"]]]
"""


def prove_live(flags: set[str]) -> Iterator[tuple[str, Health]]:
    """Tries the promises, the gate, and then each feature that these flags turn on."""
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(reads_unless_given("budget.md", ANSWER)) as model:
        hermes = _scratch(Path(folder), model)
        hermes.configure(plugins={"enabled": []})
        plain, _ = _ask(hermes, model, ())
        if plain is None or len(plain) != 2:
            yield "Hermes alone", _verdict(False, "", "it gave no answer in two calls, so nothing is proved")
            return
        hermes.configure(plugins={"enabled": ["planner"]})
        yield from _try_the_promises(hermes, model, plain)
        yield from try_the_gate(hermes, model)
        for number, (_, name, expected, attempt) in enumerate(trial for trial in TRIALS if trial[0] in flags):
            hermes = _scratch(Path(folder, str(number)), model)
            hermes.configure_planner(PATIENT)
            model.received.clear()
            model.script = lambda request: Reply("Done.")
            try:
                failure = attempt(hermes, model)
            except PlannerError as error:
                failure = str(error)
            yield name, _verdict(not failure, expected, str(failure))


def _verdict(has_held: object, expected: str, seen: str) -> Health:
    remedy = "do not rely on it with this Hermes, and report this with its version"
    return Health(expected, [] if has_held else [f"did not hold ({seen}); {remedy}"])


def _scratch(folder: Path, model: ScriptedModel) -> ScratchHermes:
    hermes = ScratchHermes(folder, model.url)
    hermes.executable = hermes_command(hermes.home)[0]
    (hermes.workspace / "budget.md").write_text(f"The ceiling is {ANSWER}.\n")
    if not has_entry_point():
        (hermes.home / "plugins").mkdir()
        (hermes.home / "plugins" / "planner").symlink_to(Path(__file__).resolve().parents[2])
    return hermes


def _ask(
    hermes: ScratchHermes, model: ScriptedModel, flags: tuple[str, ...]
) -> tuple[list[bytes] | None, RecordedTurn | None]:
    """What the model was sent, if Hermes answered, and the turn's receipt, if it left exactly one."""
    model.received.clear()
    store, sent = ReceiptStore(hermes.data), None
    before = store.count()
    with suppress(TimedOut):
        sent = list(model.received) if ANSWER in hermes.run("chat", "-Q", "-q", QUESTION, flags=flags).stdout else None
    return sent, next(store.turns(), None) if store.count() == before + 1 else None


def _try_the_promises(hermes: ScratchHermes, model: ScriptedModel, plain: list[bytes]) -> Iterator[tuple[str, Health]]:
    """Tries promises 1 to 3. `plain` is what Hermes sends without the plugin."""

    def judged(has_held: object, expected: str) -> Health:
        return _verdict(has_held, expected, f"{turn.decision}: {turn.reason}" if turn else "no receipt")

    sent, turn = _ask(hermes, model, ("READ",))
    yield "off is off", judged(sent == plain and not hermes.data.exists(), "the same bytes, no file")

    # The verdict must not turn on how busy the machine is. The time taken is shown instead.
    hermes.configure_planner(PATIENT)
    sent, turn = _ask(hermes, model, ("SHADOW",))
    recorded = turn and turn.decision == "shadow" and turn.scores and turn.scores.recall == 1
    yield "shadow is invisible", judged(sent == plain and recorded, "the same bytes, one receipt")

    sent, turn = _ask(hermes, model, READ)
    saved = sent and len(sent) == 1 and turn and turn.decision == "brief"
    yield "a call is saved", judged(saved, f"one call for two, in {turn and turn.held_ms} ms")

    package = hermes.user_home / ".site" / "faulty-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[hermes_planner]\nfaulty = faulty\n")
    (package.parent / "faulty.py").write_text(_FAULTY)
    for name, config, fault, cause in (
        ("a broken config", "not = valid = toml", None, "config"),
        ("SystemExit", PATIENT, "exit", "error"),
        ("a hang", "deadline_ms = 2000", "hang", "deadline"),
    ):
        hermes.configure_planner(config)
        if fault:
            hermes.extra_environment |= {"PYTHONPATH": str(package.parent), "PLANNER_DOCTOR_FAULT": fault}
        sent, turn = _ask(hermes, model, READ)
        yield f"survives {name}", judged(sent == plain and turn and turn.cause == cause, "the old path")


def try_the_gate(hermes: ScratchHermes, model: ScriptedModel) -> Iterator[tuple[str, Health]]:
    """Tries whether the gate holds each write, and lets each run once it is approved."""
    edited = [hermes.workspace / "gated.md", hermes.workspace / "patched.md"]
    # Approval runs the edits itself, of files that the model has not read. For the third it stores a grant.
    write = ("write_file", {"path": "gated.md", "content": TEXT})
    patch = ("patch", {"path": "patched.md", "old_string": "Old", "new_string": TEXT})
    remember = ("memory", {"action": "add", "target": "memory", "content": TEXT})
    look = ("terminal", {"command": "echo looked | tr a-z A-Z"})
    held, ran_unasked, has_looked, last_words = list[str](), True, False, "Hermes did not end"

    def written() -> list[bool]:
        files = (*edited, hermes.home / "memories" / "MEMORY.md")
        return [file.exists() and TEXT in file.read_text(encoding="utf-8") for file in files]

    def reply(request: Body) -> Reply:
        """Plays both the model and the person, who decides between two of the model's replies."""
        nonlocal ran_unasked, has_looked
        rounds = sum(message["role"] == "assistant" for message in request["messages"])
        if rounds == 0:
            offered = {tool["function"]["name"] for tool in request.get("tools", ())}
            todo: list[tuple[str, Body]] = [(name, {"todos": []}) for name in names_of("todo") if name in offered]
            return Reply(calls=(write, patch, remember, *todo, *([] if obstacle() else [look])))
        if rounds > 1:
            return Reply("Done.")
        ran_unasked = any(written())
        has_looked = any("LOOKED" in str(message.get("content")) for message in request["messages"])
        for action in run_planner(hermes, (), "queue"):
            held.append(action["tool"])
            with suppress(PlannerError):  # The files show whether it ran.
                run_planner(hermes, (), "queue", "approve", action["id"])
        return Reply(calls=(remember,))

    model.script = reply
    for file in edited:
        file.write_text("Old\n")
    hermes.extra_environment[f"{PREFIX}WRITE"] = "all"
    with suppress(TimedOut):
        # Under -z Hermes approves whatever it would ask about, so nothing but the gate can hold a call.
        last_words = hermes.run("-z", "Write it down.").stderr.strip().rpartition("\n")[2]
    seen = f"held: {', '.join(held) or 'nothing'}; {last_words}"
    holds = not ran_unasked and sorted(set(held) - {"terminal"}) == ["memory", "patch", "write_file"]
    yield "the gate holds writes", _verdict(holds, "three writes held, with no other flag", seen)
    yield "approved writes run", _verdict(holds and all(written()), "two edits by approval, one call by a grant", seen)
    if holds and not obstacle() and not has_looked:
        problem = "a command that only reads was held or failed; such commands will wait for approval"
        yield "commands run confined", Health("", [problem])
