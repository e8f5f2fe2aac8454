"""Recordings of agents at work, played through the layer turn by turn. docs/figures.md has their format and sources."""

import json
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import BaseModel

from hermes_planner.execution.host import Host
from hermes_planner.execution.plugins.languages import LANGUAGES, languages
from hermes_planner.execution.turn.briefing import locate
from hermes_planner.execution.turn.deadline import Deadline
from hermes_planner.execution.turn.incoming import Incoming
from hermes_planner.execution.turn.pipeline import Pipeline
from hermes_planner.execution.turn.planned import PlannedTurn
from hermes_planner.planner.prefetch.topics import TopicStrategy
from hermes_planner.planner.strategy import RuleStrategy

TASK_GROUPS = 6


class RecordedToolCall(BaseModel):
    tool: str
    args: dict[str, Any]
    wants: list[tuple[str, str]] | None
    """For a read, what answers it: a `file`, `list` or `tree`, and its path."""


class RecordedExchange(BaseModel):
    request: str
    new_files: dict[str, str]
    rounds: list[list[RecordedToolCall]]

    @property
    def opening(self) -> list[list[tuple[str, str]]]:
        """What each of the first model calls asked for, as long as they only read."""
        reading = takewhile(lambda calls: calls and all(call.wants for call in calls), self.rounds)
        return [[want for call in calls for want in call.wants or ()] for calls in reading]

    def touches(self, path: str) -> bool:
        name = PurePosixPath(path).name
        return any(name in str(value) for calls in self.rounds for call in calls for value in call.args.values())


class Recording(BaseModel):
    id: str
    source: str
    turns: list[RecordedExchange]

    @property
    def scenario(self) -> str:
        """All recordings of a scenario are held out together. Tasks that stand alone are dealt into groups."""
        scenario, _, model = self.id.partition("/")
        return f"{self.source} {scenario if model else zlib.crc32(self.id.encode()) % TASK_GROUPS}"


class Played(NamedTuple):
    exchange: RecordedExchange
    outcome: PlannedTurn
    files: dict[str, str]


def load(path: Path) -> list[Recording]:
    with path.open(encoding="utf-8") as lines:
        return [Recording.model_validate_json(line) for line in lines]


def play(recording: Recording, strategy: RuleStrategy, pipeline: Pipeline, read: bool) -> Iterator[Played]:
    """`read` briefs each turn, as a live one would be, and later turns see that briefing."""
    extensions = pipeline.extensions()
    pipeline.loaded = replace(
        extensions, strategies=[TopicStrategy(languages(LANGUAGES), strategy), *extensions.strategies[1:]]
    )
    settings, files, history = pipeline.settings().unhurried(), dict[str, str](), list[dict[str, Any]]()
    with tempfile.TemporaryDirectory() as workspace:
        for exchange in recording.turns:
            for name, text in exchange.new_files.items():
                Path(workspace, name).parent.mkdir(parents=True, exist_ok=True)
                Path(workspace, name).write_text(text, encoding="utf-8")
            files |= exchange.new_files
            incoming = Incoming(exchange.request, workspace, recording.id, list(history))
            outcome = pipeline.plan(incoming, Host(), settings, pipeline.authority())
            outcome = pipeline.read(outcome, Deadline(60)) if read else outcome
            yield Played(exchange, outcome, files)
            history += _messages(exchange, outcome.briefing.text)


def _messages(exchange: RecordedExchange, briefing: str) -> Iterator[dict[str, Any]]:
    yield {"role": "user", "content": exchange.request, "api_content": f"{exchange.request}\n\n{briefing}"}
    for number, call in enumerate(call for calls in exchange.rounds for call in calls):
        function = {"name": call.tool, "arguments": json.dumps(call.args)}
        yield {"role": "assistant", "tool_calls": [{"id": str(number), "function": function}]}
        yield {"role": "tool", "tool_call_id": str(number), "content": '{"content": ""}'}


def judge(played: Played) -> Counter[str]:
    """By the briefing alone: the first model calls that it answers in full, and its files that the agent used."""
    text = played.outcome.briefing.text
    items = [item for found in locate(text) for item in found.items if item.capability == "read_file" and item.whole]
    given = {item.path for item in items if item.path}

    def answers(kind: str, path: str) -> bool:
        if kind == "file":
            return path in given
        below = [file.relative_to(path) for file in map(PurePosixPath, played.files) if file.is_relative_to(path)]
        return bool(below) and all(file.parts and file.parts[-1 if kind == "tree" else 0] in text for file in below)

    saved = takewhile(lambda wants: all(answers(*want) for want in wants), played.exchange.opening)
    used = sum(map(played.exchange.touches, given))
    calls = len(played.exchange.rounds)
    return Counter(turns=1, calls=calls, saved=len(list(saved)), given=len(given), used=used, chars=len(text))
