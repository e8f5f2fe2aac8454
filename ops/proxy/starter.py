"""Installs the small plugin that brings the proxy back after a reboot, and lists it in `plugins.enabled`.

It is a plugin of its own, because the planner's does nothing while the flags are off, and need not be enabled at all.
"""

import os
import shutil
from pathlib import Path

from ...execution.hermes import proxy_starter
from ...execution.installed.config_edit import with_item, without_item
from ...execution.installed.config_file import is_enabled
from ...execution.installed.yaml_text import parse
from ...execution.storage.text_files import replace_file
from ...planner.errors import Refusal
from ..version import VERSION
from .config_file import ConfigFile

NAME = "planner-mcp"

_MANIFEST = f"""\
name: {NAME}
version: "{VERSION}"
description: Starts the shared MCP proxy when it is not running. `mcp unshare` removes this plugin.
provides_hooks: [pre_llm_call]
"""


def install(home: Path) -> None:
    folder, source = _folder(home), Path(proxy_starter.__file__).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "root").write_bytes(os.fsencode(source.parents[2]))
    replace_file(folder / "__init__.py", source.read_text(encoding="utf-8"))
    replace_file(folder / "plugin.yaml", _MANIFEST)


def remove(home: Path) -> None:
    if is_installed(home):
        shutil.rmtree(_folder(home))


def is_installed(home: Path) -> bool:
    return (_folder(home) / "root").exists()


def is_active(config: ConfigFile) -> bool:
    return is_enabled(parse(config.text), NAME) and is_installed(config.home)


def enabled(text: str) -> str:
    """The text of config.yaml with the plugin listed."""
    return with_item(text, "plugins.enabled", NAME)


def disabled(text: str) -> str:
    """The text of config.yaml without the plugin. A name that cannot be taken out stays, and Hermes ignores it."""
    try:
        return without_item(text, "plugins.enabled", NAME)
    except Refusal:
        return text


def _folder(home: Path) -> Path:
    return home / "plugins" / NAME
