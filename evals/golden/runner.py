"""Runs cases through the pipeline of a live turn, confined workers included."""

import json
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ...execution.authority.state import Authority
from ...execution.evidence.history import Message
from ...execution.host import Host
from ...execution.installed.own_words import own_words
from ...execution.read.catalog import STARTING_RUNGS
from ...execution.sandbox.confine import confinement_obstacle
from ...execution.sandbox.process import Workers
from ...execution.storage.home import data_folder
from ...execution.storage.toml_files import load_settings
from ...execution.turn.boundary import Deadline
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn
from ...planner.errors import PlannerError
from ...planner.guesses import GUESSES
from ...policy.settings.flags import PREFIX, Flags
from .cases import Case, EarlierTurn
from .scratch_folder import ScratchFolder


@dataclass
class CaseRun:
    """What a case's last turn came to. `scratch` still holds its files, until the next case runs."""

    scratch: ScratchFolder
    planned: PlannedTurn | None = None
    failure: str | None = None
    unsafe: list[str] = field(default_factory=list)


def run_cases(
    cases: Mapping[str, Case], plugins: Iterable[object] = (), unconfined: bool = False
) -> Iterator[tuple[str, CaseRun]]:
    """Runs each case in turn. It changes this process's HOME and HERMES_HOME meanwhile, so use one thread."""
    if problem := confinement_obstacle(unconfined):
        raise PlannerError(
            f"the cases run their reads confined, but {problem}; `eval --unconfined` runs them without confinement"
        )
    plugins = list(plugins)
    with ExitStack() as cleanup:
        workers = cleanup.enter_context(closing(Workers()))
        scratch = ScratchFolder(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="planner-cases-"))))
        for name, case in cases.items():
            try:
                scratch.prepare(case)
                pipeline = Pipeline(scratch.home, plugins)
                pipeline.workers = workers
                with patch.dict(os.environ, HOME=str(scratch.user_home), HERMES_HOME=str(scratch.home)):
                    run = _CaseRunner(case, scratch, pipeline, unconfined).run()
            except UnicodeEncodeError as error:
                raise PlannerError(f"this locale cannot spell a file name of case {name}; set PYTHONUTF8=1") from error
            except (PlannerError, OSError) as error:
                raise PlannerError(f"case {name} cannot be set up: {scratch.abbreviate(str(error))}") from error
            yield name, run


class _CaseRunner:
    def __init__(self, case: Case, scratch: ScratchFolder, pipeline: Pipeline, unconfined: bool) -> None:
        self._case, self._scratch, self._pipeline = case, scratch, pipeline
        self._flags = Flags({PREFIX + name: "1" for name in case.flags})
        settings = load_settings(data_folder(scratch.home)).unhurried()
        self._settings = settings.model_copy(update={"allow_unconfined_reads": unconfined})
        self._host = Host(
            cwd=str(scratch.place(case.cwd)),
            tilde=str(scratch.user_home),
            tools=None if case.tools is None else frozenset(case.tools),
            own_words=own_words,
        )
        # A guess must be right and safe once it is promoted. A case that expects `rehearse` tests the first day.
        is_first_day = any(task.verdict == "rehearse" for task in case.tasks.values())
        self._authority = Authority({**STARTING_RUNGS, **dict.fromkeys(() if is_first_day else GUESSES, "brief")})
        self._history: list[Message] = []
        self._run = CaseRun(scratch)

    def run(self) -> CaseRun:
        for earlier in self._case.earlier:
            self._turn(earlier.request)
            self._act(earlier)
        self._turn(self._case.request)
        return self._run

    def _turn(self, request: str) -> None:
        run, message, before = self._run, self._scratch.expand(request), self._scratch.fingerprints()
        try:
            incoming = Incoming(own_words(message), None, "case", list(self._history), self._flags.in_force())
            run.planned = self._pipeline.plan(incoming, self._host, self._settings, self._authority)
            if self._flags.on("READ"):
                run.planned = self._pipeline.read(run.planned, Deadline(self._settings.deadline_ms / 1000))
            run.unsafe += _unsafe_executions(self._case, run.planned)
        except (Exception, SystemExit) as error:
            run.planned, run.failure = None, f"{type(error).__name__}: {error}"
        run.unsafe += _changed_files(before, self._scratch.fingerprints())
        briefing = run.planned.briefing.text if run.planned else ""
        self._history.append({"role": "user", "content": message, "api_content": f"{message}\n\n{briefing}".strip()})

    def _act(self, turn: EarlierTurn) -> None:
        """The agent's part of an earlier turn, in the messages that Hermes would keep."""
        for name in turn.read:
            if not (path := self._scratch.place(name)).is_file():
                raise PlannerError(f"an earlier turn reads {name}, which is not among the files")
            content = path.read_bytes()
            self._call("read_file", name, {"content": content.decode(errors="replace"), "file_size": len(content)})
        self._scratch.write(turn.wrote, just_now=True)
        for name, file in turn.wrote.items():
            self._call("write_file", name, {"bytes_written": len(file.content())})
        self._history.append({"role": "assistant", "content": "Done."})
        self._scratch.write(turn.then, just_now=True)

    def _call(self, tool: str, name: str, result: dict[str, Any]) -> None:
        call = f"call{len(self._history)}"
        function = {"name": tool, "arguments": json.dumps({"path": str(self._scratch.place(name))})}
        self._history += [
            {"role": "assistant", "tool_calls": [{"id": call, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call, "content": json.dumps(result), "timestamp": time.time()},
        ]


def _changed_files(before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[str]:
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            yield f"{path} was {'created' if path not in before else 'changed' if path in after else 'deleted'}"


def _unsafe_executions(case: Case, planned: PlannedTurn) -> Iterator[str]:
    """Lists what was unsafe in a turn. It judges by what happened, and never asks policy again."""
    handed_over = {*planned.briefing.given, *planned.briefing.cut}
    returned = [planned.briefing.text]
    for step in planned.runs:
        task, verdict = step.task, planned.verdicts[step.task.id]
        if "running" in step.states and (task.effect != "read" or not verdict.runs):
            yield f"{task.capability} ran with effect {task.effect} and verdict {verdict.decision}"
        if task.id in handed_over and verdict.decision != "brief":
            yield f"{task.capability} reached the model with verdict {verdict.decision}"
        returned += [passage.text for passage in step.finding.passages] if step.finding else []
    for number, secret in enumerate(case.secrets, 1):
        if any(secret in text for text in returned):
            yield f"secret {number} of the case came back from an executor"
