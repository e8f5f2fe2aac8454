"""Installs the small plugin that brings the proxy back after a reboot, and lists it in `plugins.enabled`.

It is a plugin of its own, because the planner's does nothing while the flags are off, and need not be enabled at all.
"""

import os
import shutil
from pathlib import Path
from typing import Any

from ...execution.storage.atomic import replace_file
from ...planner.errors import PlannerError, Refusal
from ..version import VERSION
from .config_file import ConfigFile, parse
from .splices import Splice, prepending, removing, removing_key, spliced
from .yaml_spans import Span, spans

NAME = "planner-mcp"

_MANIFEST = f"""\
name: {NAME}
version: "{VERSION}"
description: Starts the shared MCP proxy when it is not running. `mcp unshare` removes this plugin.
provides_hooks: [pre_llm_call]
"""
# By the inner spaces, `disabled` knows a key that `enabled` had to add.
_OWN_LIST = f'[ "{NAME}" ]'
_OWN_SECTION = f'{{ "enabled": {_OWN_LIST} }}'


def install(home: Path) -> None:
    folder, source = _folder(home), Path(__file__).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "root").write_bytes(os.fsencode(source.parents[2]))
    replace_file(folder / "__init__.py", source.with_name("starter_plugin.py").read_text(encoding="utf-8"))
    replace_file(folder / "plugin.yaml", _MANIFEST)


def remove(home: Path) -> None:
    if is_installed(home):
        shutil.rmtree(_folder(home))


def is_installed(home: Path) -> bool:
    return (_folder(home) / "root").exists()


def is_active(config: ConfigFile) -> bool:
    is_listed = NAME in _listed(config.document, "enabled") and NAME not in _listed(config.document, "disabled")
    return is_listed and is_installed(config.home)


def enabled(text: str) -> str:
    """The text of config.yaml with the plugin listed."""
    if NAME in _listed(parse(text), "enabled"):
        return text
    edited = spliced(text, _listing(text))
    if not _differs_only_by_name(text, edited) or NAME not in _listed(parse(edited), "enabled"):
        raise Refusal(f"cannot add {NAME} to `plugins.enabled` in config.yaml; make that a plain list, or add it there")
    return edited


def disabled(text: str) -> str:
    """Where the name cannot be taken out safely it stays, and Hermes passes over it."""
    edited = spliced(text, _unlisting(text))
    return edited if _differs_only_by_name(text, edited) else text


def _listing(text: str) -> list[Splice]:
    parent = spans(text)
    for key, own in (("plugins", _OWN_SECTION), ("enabled", _OWN_LIST)):
        if not (pair := parent.find(key)):
            return prepending(text, parent, f'"{key}": {own}')
        if pair[1].scalar is not None:  # Nothing, or `null`.
            return [(pair[0].end, max(pair[1].end, text.index(":", pair[0].end) + 1), f": {own}")]
        parent = pair[1]
    return prepending(text, parent, f'"{NAME}"')


def _unlisting(text: str) -> list[Splice]:
    parent, key_span = spans(text), Span(0, 0)
    for key, own in (("plugins", _OWN_SECTION), ("enabled", _OWN_LIST)):
        if not (pair := parent.find(key)):
            return []
        if text[pair[1].start : pair[1].end] == own:
            return removing_key(text, parent, key)
        key_span, parent = pair
    names = [item.scalar for item in parent.items]
    if names == [NAME] and not parent.is_flow:
        return [(key_span.end, parent.end, ": []")]
    return removing(text, parent, names.index(NAME)) if NAME in names else []


def _differs_only_by_name(before: str, after: str) -> bool:
    try:
        return _without_name(parse(before)) == _without_name(parse(after))
    except PlannerError:
        return False


def _without_name(document: dict[Any, Any]) -> dict[Any, Any]:
    section = document.get("plugins") or {}
    if not isinstance(section, dict) or not isinstance(names := section.get("enabled") or [], list):
        return document
    return document | {"plugins": section | {"enabled": [name for name in names if name != NAME]}}


def _listed(document: dict[Any, Any], key: str) -> list[Any]:
    section = document.get("plugins")
    names = section.get(key) if isinstance(section, dict) else None
    return names if isinstance(names, list) else []


def _folder(home: Path) -> Path:
    return home / "plugins" / NAME
