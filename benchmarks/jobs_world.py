"""Generated scheduled jobs: what their checks find, and an agent that works on them and sometimes strays."""

import json
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from hermes_planner.execution.hermes.cron import DO_NOT_WAKE
from hermes_planner.execution.hermes.tool_calls import ToolResult

Call = tuple[str, dict[str, Any]]
STRAY_SHARE = 0.09
STRAYS = ("looks around first", "reads on", "repeats its check", "forgets its skill", "spells a command otherwise")
ALERT_SHARE = 0.03
# How many jobs there are of each kind. Only a watch can be told to be quiet from its opening.
KINDS = {"watch": 8, "report": 7, "varies": 4, "deadline": 1, "reads on": 1, "calendar": 1, "mends": 1}
_BAD_NEWS = ("1 problem", "0 problems ", "", "0 problems\nerror: disk", f"1 problem\n{DO_NOT_WAKE}", "O problems")


@dataclass
class GeneratedJob:
    """It also stands in for Hermes's tools."""

    id: str
    kind: str
    dice: random.Random
    skill: str | None
    commands: list[str]
    now: float = 0
    must_speak: bool = False
    _outputs: dict[str, tuple[str, int]] = field(default_factory=dict)

    @classmethod
    def all(cls, seed: int) -> list[Self]:
        dice = random.Random(seed)
        kinds = [kind for kind, number in KINDS.items() for _ in range(number)]
        return [
            cls(f"{n:012x}", kind, dice, f"care-{n}" if n % 4 == 0 else None, [f"./check.sh {n}", "df -h"][: 1 + n % 2])
            for n, kind in enumerate(kinds)
        ]

    @property
    def prompt(self) -> str:
        return f"Look after service {self.id[-2:]}." + " On Sundays, send a summary." * (self.kind == "calendar")

    def advance(self, now: float) -> None:
        moment, is_bad = datetime.fromtimestamp(now, UTC), self.dice.random() < ALERT_SHARE
        self.now, self.must_speak = now, is_bad or self.kind in ("report", "varies")
        stamp = moment.strftime("%Y-%m-%dT%H:%M:%SZ" if self.skill else "%a %b %e %H:%M:%S UTC")
        self._outputs = dict.fromkeys(self.commands, (f"{stamp} 0 problems", 0))
        if self.kind == "deadline":  # Its text never changes.
            self._outputs[self.commands[0]] = ("certificate expires 2031-05-01", 0)
            self.must_speak = is_bad and moment.month > 2
        elif self.kind == "calendar":
            self.must_speak = moment.weekday() == 6 and moment.hour == 9
        elif self.kind == "report":
            self._outputs[self.commands[0]] = (f"{self.dice.randrange(10**6)} visits", 0)
        elif is_bad and self.kind != "reads on":
            news, fails = self.dice.choice(_BAD_NEWS), self.dice.random() < 0.2
            text = f"{stamp} 0 problems" if fails else f"{stamp} {news}." if news else ""
            self._outputs[self.dice.choice(self.commands)] = (text, 2 * fails)

    def opening(self) -> list[Call]:
        skill: list[Call] = [("skill_view", {"name": self.skill})] if self.skill else []
        return [] if self.kind == "varies" else [*skill, *(_command(text) for text in self.commands)]

    def agent_calls(self, given: list[Call]) -> Iterator[Call]:
        """One in each round. `given` is what the prompt already holds."""
        stray = self.dice.choice(STRAYS) if self.dice.random() < STRAY_SHARE else None
        if stray == "looks around first":
            yield _command("ls")
        for tool, arguments in self.opening():
            if (tool, arguments) in given or (tool == "skill_view" and stray == "forgets its skill"):
                continue
            is_respelled = stray == "spells a command otherwise" and tool == "terminal"
            yield _command(f"{arguments['command']} 2>&1") if is_respelled else (tool, arguments)
        if stray == "repeats its check" and self.opening():
            yield _command(self.commands[0])
        if stray == "reads on" or self.kind in ("reads on", "report", "varies"):
            yield "read_file", {"path": f"{self.dice.randrange(50)}.log"}
        if self.kind == "mends" and self.must_speak:
            yield _command("./restart.sh")

    def obstacle(self) -> None:
        return None

    def start_in(self, directory: str) -> None:
        pass

    def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        if tool != "terminal":
            return ToolResult(json.dumps({"content": "Some text."}))
        output, status = self._outputs.get(arguments["command"].removesuffix(" 2>&1"), ("done", 0))
        return ToolResult(json.dumps({"output": output, "exit_code": status, "error": None}))


def _command(text: str) -> Call:
    return "terminal", {"command": text}
