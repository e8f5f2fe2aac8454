"""Reads OpenAI-style messages for what the conversation holds. Messages that make no sense are passed over."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from ...planner.calls import Arguments, Call
from .briefings import Item, locate

MAX_MESSAGES = 2_000
MAX_HELD = 200
MAX_BRIEFINGS = 20
MAX_EARLIER_REQUESTS = 5

_PATH = r"""["']?([\w~./-]+)"""
_WRITTEN_IN_THE_SHELL = re.compile(
    rf"""(?: \b(?:cat|echo|printf)\b[^\n;&|>]{{0,2000}}(?<!\d)>>?[ ]* | \btee[ ](?:-a[ ])?
           | \bsed[ ]-i\S*[ ](?:-\w[ ])*(?:'[^']*'|"[^"]*"|\S+)[ ] ){_PATH}""",
    re.VERBOSE,
)
_MAX_COMMAND_CHARS = 20_000

Message = Mapping[str, Any]
_BANNER = re.compile(
    r"""\[IMPORTANT:[ ]The[ ](?:user[ ]has[ ]invoked[ ]the[ ]|user[ ]launched[ ]this[ ]CLI[ ]session[ ]with[ ]the[ ])?
            "([^"\n]{1,200})"[ ]skill
        | \[Loaded[ ]as[ ]part[ ]of[ ]the[ ][^\n]{1,300}\]\s+---\s
            (?:(?!---).*\n){0,40}?name:[ \t]*["']?([^"'\r\n]{1,200})""",
    re.VERBOSE,
)


class Holding(NamedTuple):
    path: str
    how: Literal["read", "briefed", "written"]
    whole: bool
    mark: str
    """Tells this reading of the file from any other."""
    version: str | None = None
    size: int | None = None
    time: float | None = None
    is_skill: bool = False
    """Then `path` is the skill's name."""


class Conversation:
    """What planning needs of the earlier turns. A live turn gathers it anew; a replay adds to it turn by turn."""

    def __init__(self) -> None:
        self.turns = 0
        self.requests: deque[str] = deque(maxlen=MAX_EARLIER_REQUESTS)
        self.holdings: dict[str, tuple[Holding, int]] = {}
        """The last reading or writing of each path as it was spelled, with its turn. Oldest first."""
        self.briefed: deque[Sequence[Item]] = deque(maxlen=MAX_BRIEFINGS)
        """What each of the last turns was given."""
        self.briefing_chars = 0
        self.skills: set[str] = set()
        """Those that were loaded, by `/SKILL`, by the agent or in a briefing."""

    @classmethod
    def of(cls, history: Sequence[Message]) -> Self:
        conversation, asking = cls(), dict[str, Call]()
        for place, message in enumerate(history):
            role, is_recent = message.get("role"), place >= len(history) - MAX_MESSAGES
            if role == "user":
                briefings = locate(as_sent(message))
                conversation.briefing_chars += sum(found.end - found.start for found in briefings)
                if is_recent:
                    items = [item for found in briefings for item in found.items]
                    conversation.add_request(text_of(message.get("content")), items)
            elif is_recent and role == "assistant":
                asking = {call.id: call for call in tool_calls(message)}
            elif call := asking.get(str(message.get("tool_call_id"))):
                conversation.add_holdings(holdings_of(call, message))
        return conversation

    def add_request(self, text: str, briefed: Sequence[Item]) -> None:
        self.turns += 1
        self.requests.append(text)
        self.briefed.append(briefed)
        self.skills |= skills_in(text) | {str(i.arguments.get("name")) for i in briefed if i.capability == "skill_view"}
        files = (item for item in briefed if item.capability == "read_file")
        self.add_holdings(Holding(f.path, "briefed", f.whole, f.version or "", f.version) for f in files if f.path)

    def add_holdings(self, holdings: Iterable[Holding]) -> None:
        for holding in holdings:
            if holding.is_skill:
                self.skills.add(holding.path)
                continue
            self.holdings.pop(holding.path, None)
            self.holdings[holding.path] = holding, self.turns
            if len(self.holdings) > MAX_HELD:
                del self.holdings[next(iter(self.holdings))]


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, Mapping))
    return content if isinstance(content, str) else ""


def as_sent(message: Message) -> str:
    """A user message as the model gets it, briefing included."""
    return text_of(message.get("api_content") or message.get("content"))


def tool_calls(message: Message) -> Iterator[Call]:
    """The calls in an assistant message."""
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, Mapping) and isinstance(function := call.get("function"), Mapping):
            yield Call(str(function.get("name")), json_object(function.get("arguments")), str(call.get("id")))


def holdings_of(call: Call, message: Message) -> Iterator[Holding]:
    """The files that a call read or wrote, by its result."""
    tool, arguments = call.tool, call.arguments
    if tool == "skill_view" and not arguments.get("file_path"):
        loaded = json_object(text_of(message.get("content")))
        if loaded.get("content"):
            yield Holding(str(loaded.get("name") or arguments.get("name")), "read", True, "", is_skill=True)
    if tool not in ("read_file", "write_file", "patch") and not (tool == "terminal" and _paths(arguments, {})):
        return
    # Compression leaves a one-line summary in the place of an old result, and that is no object.
    result = json_object(text_of(message.get("content")))
    if result.get("error") or result.get("exit_code"):
        return
    mark = f"{message.get('tool_call_id')} {hash(json.dumps(dict(arguments)))} {hash(str(message.get('content')))}"
    time = message.get("timestamp") if isinstance(message.get("timestamp"), int | float) else None
    for path in _paths(arguments, result):
        if tool != "read_file":
            yield Holding(path, "written", tool == "write_file" and bool(result), mark, time=time)
        elif isinstance(result.get("content"), str):
            whole = not result.get("truncated") and arguments.get("offset") in (None, 0, 1)
            size = result["file_size"] if isinstance(result.get("file_size"), int) else None
            yield Holding(path, "read", whole, mark, size=size, time=time)


def _paths(arguments: Arguments, result: Mapping[str, object]) -> list[str]:
    """The files that a call names: its `path`, those in a patch's result, or those that a command wrote."""
    if isinstance(command := arguments.get("command"), str):
        return _WRITTEN_IN_THE_SHELL.findall(command[:_MAX_COMMAND_CHARS])
    modified = result.get("files_modified")
    paths = modified if modified and isinstance(modified, list) else [arguments.get("path")]
    return [path for path in paths if isinstance(path, str)]


def json_object(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        try:
            # Hermes may append a hint after a tool's JSON.
            value = json.JSONDecoder().raw_decode(value.lstrip())[0]
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def skills_in(message: str) -> frozenset[str]:
    """The skills that a message holds, by the banners that Hermes puts above them."""
    return frozenset((single or bundled).strip() for single, bundled in _BANNER.findall(message))
