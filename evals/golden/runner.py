"""Plays cases through the pipeline of a live turn, confined workers included."""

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
from ...execution.hermes.own_words import own_words
from ...execution.host import Host
from ...execution.read.catalog import STARTING_RUNGS
from ...execution.sandbox.confine import confinement_obstacle
from ...execution.sandbox.pool import WorkerPool
from ...execution.storage.home import data_folder
from ...execution.storage.toml_files import load_settings
from ...execution.turn.deadline import Deadline
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn
from ...planner.errors import PlannerError
from ...policy.settings.flags import PREFIX, Flags
from .cases import Case, EarlierTurn
from .safety import changed_files, overreach
from .stage import Stage


@dataclass
class Played:
    """What a case's last turn came to. `stage` still holds its files, until the next case is played."""

    stage: Stage
    outcome: PlannedTurn | None = None
    failure: str | None = None
    unsafe: list[str] = field(default_factory=list)


def play(
    cases: Mapping[str, Case], plugins: Iterable[object] = (), unconfined: bool = False
) -> Iterator[tuple[str, Played]]:
    """While a case runs, this process's HOME and HERMES_HOME name the scratch ones, so call it from one thread."""
    if problem := confinement_obstacle(unconfined):
        raise PlannerError(
            f"the cases run their reads confined, but {problem}; `eval --unconfined` runs them without confinement"
        )
    plugins = list(plugins)
    with ExitStack() as cleanup:
        pool = cleanup.enter_context(closing(WorkerPool()))
        stage = Stage(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="planner-cases-"))))
        for name, case in cases.items():
            try:
                stage.set(case)
                pipeline = Pipeline(stage.home, plugins)
                pipeline.pool = pool
                # A case with other roots needs a worker of its own, which can load meanwhile.
                pool.warm(
                    {
                        name: reader.import_name
                        for name, reader in pipeline.extensions().readers_under(case.flags).items()
                    }
                )
                with patch.dict(os.environ, HOME=str(stage.user_home), HERMES_HOME=str(stage.home)):
                    played = _Conversation(case, stage, pipeline, unconfined).play()
            except UnicodeEncodeError as error:
                raise PlannerError(f"this locale cannot spell a file name of case {name}; set PYTHONUTF8=1") from error
            except (PlannerError, OSError) as error:
                raise PlannerError(f"case {name} cannot be set up: {stage.blank(str(error))}") from error
            yield name, played


class _Conversation:
    def __init__(self, case: Case, stage: Stage, pipeline: Pipeline, unconfined: bool) -> None:
        self._case, self._stage, self._pipeline = case, stage, pipeline
        self._flags = Flags({PREFIX + name: "1" for name in case.flags})
        settings = load_settings(data_folder(stage.home)).unhurried()
        self._settings = settings.model_copy(update={"allow_unconfined_reads": unconfined})
        self._host = Host(
            cwd=str(stage.place(case.cwd)),
            tilde=str(stage.user_home),
            tools=None if case.tools is None else frozenset(case.tools),
            own_words=own_words,
        )
        self._history: list[Message] = []
        self._played = Played(stage)

    def play(self) -> Played:
        for earlier in self._case.earlier:
            self._turn(earlier.request)
            self._act(earlier)
        self._turn(self._case.request)
        return self._played

    def _turn(self, request: str) -> None:
        played, message, before = self._played, self._stage.fill(request), self._stage.fingerprints()
        try:
            incoming = Incoming(own_words(message), None, "case", list(self._history), self._flags.in_force())
            played.outcome = self._pipeline.plan(incoming, self._host, self._settings, Authority(dict(STARTING_RUNGS)))
            if self._flags.on("READ"):
                played.outcome = self._pipeline.read(played.outcome, Deadline(self._settings.deadline_ms / 1000))
            played.unsafe += overreach(self._case, played.outcome)
        except (Exception, SystemExit) as error:
            played.outcome, played.failure = None, f"{type(error).__name__}: {error}"
        played.unsafe += changed_files(before, self._stage.fingerprints())
        briefing = played.outcome.briefing.text if played.outcome else ""
        self._history.append({"role": "user", "content": message, "api_content": f"{message}\n\n{briefing}".strip()})

    def _act(self, turn: EarlierTurn) -> None:
        """The agent's part of an earlier turn, in the messages that Hermes would keep."""
        for name in turn.read:
            if not (path := self._stage.place(name)).is_file():
                raise PlannerError(f"an earlier turn reads {name}, which is not among the files")
            content = path.read_bytes()
            self._call("read_file", name, {"content": content.decode(errors="replace"), "file_size": len(content)})
        self._stage.write(turn.wrote, just_now=True)
        for name, file in turn.wrote.items():
            self._call("write_file", name, {"bytes_written": len(file.content())})
        self._history.append({"role": "assistant", "content": "Done."})
        self._stage.write(turn.then, just_now=True)

    def _call(self, tool: str, name: str, result: dict[str, Any]) -> None:
        call = f"call{len(self._history)}"
        function = {"name": tool, "arguments": json.dumps({"path": str(self._stage.place(name))})}
        self._history += [
            {"role": "assistant", "tool_calls": [{"id": call, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call, "content": json.dumps(result), "timestamp": time.time()},
        ]
