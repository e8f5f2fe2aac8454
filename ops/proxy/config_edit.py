"""Shares and unshares entries by splicing the text, so that every other byte of config.yaml stays as it was.

Each edit is parsed again, and counts only if it changed what was meant and nothing else.
"""

import json
import re
from typing import Any

from ...execution.installed.yaml_text import Span, Splice, line_end, line_start, parse, removing_key, spans, spliced
from ...planner.errors import PlannerError
from .config_file import SHARED_COMMAND, SHARED_URL, servers_in
from .state import ShareSettings


def share(text: str, names: list[str], settings: ShareSettings) -> tuple[str, list[str]]:
    """The text with these servers shared, and those of them that cannot be edited without changing something else."""
    meaning, entries = _meaning(text), _entries(text)
    wanted = {name: settings.url(name) for name in entries if name in names}
    pointing = {name: _pointing(text, *entries[name], url, settings.authorization) for name, url in wanted.items()}
    whole = {name: pointing[name] + _renaming(text, entries[name][1], "command", SHARED_COMMAND) for name in wanted}
    # Each try parses the file, so all entries are tried at once before they are tried one by one.
    if _urls_if_sound(edited := spliced(text, [each for edit in whole.values() for each in edit]), meaning) == wanted:
        return edited, [name for name in names if name not in wanted]
    splices: list[Splice] = []
    urls: dict[str, str] = {}
    # Last first: an entry that inherits from an earlier one needs its own URL before that one gets any.
    for name in reversed(wanted):
        # Renaming `command` could uncover an inherited one. Then it stays, and Hermes prefers the URL.
        for edit in (whole[name], pointing[name]):
            if _urls_if_sound(spliced(text, splices + edit), meaning) == urls | {name: settings.url(name)}:
                splices += edit
                urls[name] = settings.url(name)
                break
    return spliced(text, splices), [name for name in names if name not in urls]


def unshare(text: str) -> str:
    for name, entry in servers_in(text).items():
        if entry.route and "command" not in entry.unshared:
            raise PlannerError(f"{name} in config.yaml has lost its `{SHARED_COMMAND}`; put it back or remove {name}")
    restored = text
    for name in _entries(text):
        # One at a time, since neighbours in a flow mapping share a comma.
        for _ in range(4):  # Its headers, its URL, its command, and the mapping that was put around an alias.
            restored = spliced(restored, _next_to_undo(restored, _entries(restored)[name][1]))
    if _urls_if_sound(restored, _meaning(text)) != {}:
        raise PlannerError(
            f"cannot undo the sharing in config.yaml safely; in each shared server, remove `url` and `headers` "
            f"and make `{SHARED_COMMAND}` its one `command`"
        )
    return restored


def _entries(text: str) -> dict[str, tuple[Span, Span]]:
    section = spans(text).find("mcp_servers")
    return {key.scalar: (key, value) for key, value in section[1].pairs if key.scalar} if section else {}


def _pointing(text: str, name: Span, entry: Span, url: str, authorization: str) -> list[Splice]:
    # Quoted keys keep a file that is JSON valid as JSON.
    inline = json.dumps({"url": url, "headers": {"Authorization": authorization}})[1:-1]
    if entry.is_alias:
        return [(entry.start, entry.end, f"{{{inline}, <<: {text[entry.start : entry.end]}}}")]
    if not entry.pairs:
        return []
    first = entry.pairs[0][0].start
    if entry.is_flow:
        return [(first, first, f"{inline}, ")]
    indent, end = text[line_start(text, first) : first], line_end(text, name.end)
    lines = [f'url: "{url}"', f'headers: {{Authorization: "{authorization}"}}']
    return [(end.end(), end.end(), "".join(indent + line + end[0] for line in lines))]


def _next_to_undo(text: str, entry: Span) -> list[Splice]:
    if (url := entry.find("url")) and SHARED_URL.fullmatch(url[1].scalar or ""):
        return removing_key(text, entry, "headers") or removing_key(text, entry, "url")
    if entry.find(SHARED_COMMAND):
        spare = removing_key(text, entry, SHARED_COMMAND) if entry.find("command") else []
        return spare or _renaming(text, entry, SHARED_COMMAND, "command")
    alias = re.fullmatch(r"\{<<: (\*[\w-]+)\}", text[entry.start : entry.end])
    return [(entry.start, entry.end, alias[1])] if alias else []


def _renaming(text: str, entry: Span, old: str, new: str) -> list[Splice]:
    keys = [key for key, _ in entry.pairs if key.scalar == old]
    return [(key.start, key.end, text[key.start : key.end].replace(old, new)) for key in keys]


def _meaning(text: str) -> dict[Any, Any]:
    """All that the file says, apart from which servers are shared."""
    return parse(text) | {"mcp_servers": {name: entry.unshared for name, entry in servers_in(text).items()}}


def _urls_if_sound(text: str, meaning: dict[Any, Any]) -> dict[str, str] | None:
    try:
        servers = servers_in(text)
    except PlannerError:
        return None
    has_debris = any(SHARED_COMMAND in entry and not {"url", "headers"} <= set(entry) for entry in servers.values())
    if has_debris or _meaning(text) != meaning:
        return None
    return {name: entry["url"] for name, entry in servers.items() if entry.route}
