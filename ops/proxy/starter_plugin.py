"""Starts the shared MCP proxy of this Hermes home whenever it is not running, as after a reboot.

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
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Later releases of Hermes give a plugin 10 s to load.
_WAIT_S = 8


def register(ctx: Any) -> None:
    if sys.argv[1:2] != ["planner"]:  # Its commands must see the proxy as it is.
        ctx.register_hook("pre_llm_call", ensure_proxy)
        ensure_proxy()


def ensure_proxy(**_: Any) -> None:
    folder = Path(__file__).parent
    home = folder.parents[1]
    if not (folder / "root").exists():  # `unshare` has run since this was loaded.
        return
    try:
        port = json.loads((home / "plugin-data" / "planner" / "share.json").read_bytes())["port"]
        with socket.socket() as probe:
            probe.settimeout(1)
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        # An installed package moves when Python is upgraded. One that Hermes installed from git is on no path.
        installed = find_spec("hermes_planner")
        root = os.path.dirname(installed.origin) if installed and installed.origin else (folder / "root").read_bytes()
        command = runpy.run_path(os.path.join(os.fsdecode(root), "execution", "launch.py"))["own_command"]()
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
        logging.getLogger("hermes_planner").warning("planner: the shared MCP proxy did not start: %s", problem)
