"""Shares and unshares entries by splicing the text, so that every other byte of config.yaml stays as it was.

A round trip through a YAML library, even ruamel.yaml, would change line ends, indents and spacing.
Each edit is parsed again, and counts only if it changed what was meant and nothing else.
"""

import json
import re
from typing import Any

from ...execution.installed.yaml_text import Span, Splice, line_end, line_start, removing_key, spans, spliced
from ...planner.errors import PlannerError
from .config_file import ADDED_KEYS, SHARED_COMMAND, as_stdio, is_shared, parse, servers_in
from .state import SHARED_URL, ShareSettings


def share(text: str, names: list[str], settings: ShareSettings) -> tuple[str, list[str]]:
    """The text with these servers shared, and those of them that cannot be edited without changing something else."""
    meaning, entries = _meaning(parse(text)), _entries(text)
    splices: list[Splice] = []
    urls: dict[str, str] = {}
    # Last first: an entry that inherits from an earlier one needs its own URL before that one gets any.
    for name in reversed([name for name in entries if name in names]):
        key, entry = entries[name]
        pointing = _pointing(text, key, entry, settings.url(name), settings.authorization)
        # Renaming `command` could uncover an inherited one. Then it stays, and Hermes prefers the URL.
        for edit in (pointing + _renaming(text, entry, "command", SHARED_COMMAND), pointing):
            if _urls_if_sound(spliced(text, splices + edit), meaning) == urls | {name: settings.url(name)}:
                splices += edit
                urls[name] = settings.url(name)
                break
    return spliced(text, splices), [name for name in names if name not in urls]


def unshare(text: str) -> str:
    document = parse(text)
    for name, entry in servers_in(document).items():
        if is_shared(entry) and "command" not in as_stdio(entry):
            raise PlannerError(f"{name} in config.yaml has lost its `{SHARED_COMMAND}`; put it back or remove {name}")
    restored = text
    for name in _entries(text):
        # One at a time, since neighbours in a flow mapping share a comma.
        for step in (_without_headers, _without_url, _with_command, _as_alias):
            restored = spliced(restored, step(restored, _entries(restored)[name][1]))
    if _urls_if_sound(restored, _meaning(document)) != {}:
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


def _has_our_url(entry: Span) -> bool:
    url = entry.find("url")
    return url is not None and SHARED_URL.fullmatch(url[1].scalar or "") is not None


def _without_headers(text: str, entry: Span) -> list[Splice]:
    return removing_key(text, entry, "headers") if _has_our_url(entry) else []


def _without_url(text: str, entry: Span) -> list[Splice]:
    return removing_key(text, entry, "url") if _has_our_url(entry) else []


def _with_command(text: str, entry: Span) -> list[Splice]:
    if entry.find("command"):
        return removing_key(text, entry, SHARED_COMMAND)
    return _renaming(text, entry, SHARED_COMMAND, "command")


def _as_alias(text: str, entry: Span) -> list[Splice]:
    alias = re.fullmatch(r"\{<<: (\*[\w-]+)\}", text[entry.start : entry.end])
    return [(entry.start, entry.end, alias[1])] if alias else []


def _renaming(text: str, entry: Span, old: str, new: str) -> list[Splice]:
    keys = [key for key, _ in entry.pairs if key.scalar == old]
    return [(key.start, key.end, text[key.start : key.end].replace(old, new)) for key in keys]


def _meaning(document: dict[Any, Any]) -> dict[Any, Any]:
    """All that the file says, apart from which servers are shared."""
    return document | {"mcp_servers": {name: as_stdio(entry) for name, entry in servers_in(document).items()}}


def _urls_if_sound(text: str, meaning: dict[Any, Any]) -> dict[str, str] | None:
    try:
        document = parse(text)
    except PlannerError:
        return None
    servers = servers_in(document)
    has_debris = any(SHARED_COMMAND in entry and not set(ADDED_KEYS) <= set(entry) for entry in servers.values())
    if has_debris or _meaning(document) != meaning:
        return None
    return {name: entry["url"] for name, entry in servers.items() if is_shared(entry)}
