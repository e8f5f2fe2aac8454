"""Starts the shared MCP proxy of this Hermes home whenever it is not running, and replaces it after an upgrade.

`hermes-planner mcp share` copies this file into Hermes's `plugins` folder, and `mcp unshare` removes it.
Hermes loads plugins before it connects to MCP servers.
"""

import json
import logging
import os
import runpy
import socket
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Later releases of Hermes give a plugin 10 s to load.
_WAIT_S = 8


def register(ctx: Any) -> None:
    if sys.argv[1:2] != ["planner"]:  # Its commands must see the proxy as it is.
        ctx.register_hook("pre_llm_call", ensure_proxy)
        ensure_proxy(is_loading=True)


def code_digest(root: Path) -> str:
    """Tells one installation from another by its place and its text. Installers keep or reset the files' times."""
    digest = zlib.crc32(os.fsencode(root.resolve()))
    for part in ("ops", "execution", "policy", "planner"):
        for file in sorted(map(str, (root / part).rglob("*.py"))):
            digest = zlib.crc32(Path(file).read_bytes(), digest)
    return f"{digest:08x}"


def ensure_proxy(is_loading: bool = False, **_: Any) -> None:
    folder = Path(__file__).parent
    home = folder.parents[1]
    data = home / "plugin-data" / "planner"
    if not (folder / "root").exists():  # `unshare` has run since this was loaded.
        return
    try:
        with socket.socket() as probe:
            probe.settimeout(1)
            listens = probe.connect_ex(("127.0.0.1", json.loads((data / "share.json").read_bytes())["port"])) == 0
        if listens and not is_loading:  # Before a turn, an upgrade may be half done.
            return
        # An installed package moves when Python is upgraded. One that Hermes installed from git is on no path.
        installed = find_spec("hermes_planner")
        found = os.path.dirname(installed.origin) if installed and installed.origin else (folder / "root").read_bytes()
        root = Path(os.fsdecode(found))
        if listens and json.loads((data / "proxy.json").read_bytes()).get("code") == code_digest(root):
            return
        command = runpy.run_path(str(root / "execution" / "launch.py"))["own_command"]()
        started = subprocess.run(
            [*command, "mcp", "serve", "--detach"],
            env=os.environ | {"HERMES_HOME": str(home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_WAIT_S,
        )
        problem = started.stderr.decode(errors="replace").strip() if started.returncode else None
    except (OSError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    if problem:
        logging.getLogger("hermes_planner").warning("planner: the shared MCP proxy was not started: %s", problem)
