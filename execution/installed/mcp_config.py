"""Has Hermes's own functions work out how it would start a stdio server: `${VAR}` values, environment and checks.

This runs as a script, a JSON question on stdin and the answer on stdout, because Hermes loads its secrets into the
environment of whichever process asks.
"""

import json
import os
import re
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass

from . import internals

_REFERENCE = re.compile(r"\$\{\s*(?:env:\s*)?([^}]+?)\s*\}")


def answer(servers: dict[str, dict[str, Any]], is_starting: bool) -> dict[str, Any]:
    """Describes each server. Only for one that `is_starting` may Hermes use the network or make a folder."""
    if find_spec("hermes_cli") is None:
        return {"error": f"{sys.executable} cannot import Hermes; install hermes-planner into Hermes's environment"}
    import hermes_cli
    import hermes_constants

    if is_starting and hasattr(hermes_constants, "export_scratch_tmp_env"):  # Later releases do this as they start.
        hermes_constants.export_scratch_tmp_env()
    try:
        usual = {*internals.server_environment({}), "HERMES_HOME", "LOGNAME"}
        wanted = {name for server in servers.values() for name in _references(server)} - usual
        held = {name: os.environ.pop(name) for name in wanted if name in os.environ}
        internals.load_env_file(project_env=Path(hermes_cli.__file__).parents[1] / ".env")
        inherited = {name: value for name, value in held.items() if name not in os.environ}
        os.environ.update(inherited)
        launches = {name: _describe(name, server, set(inherited), is_starting) for name, server in servers.items()}
    except internals.Missing as error:
        return {"error": f"this release of Hermes cannot be asked how it checks and starts a server ({error})"}
    is_proxied = bool({"http", "all"} & set(getproxies_environment())) and not proxy_bypass("127.0.0.1")
    return {"servers": launches, "loopback_is_proxied": is_proxied}


def _describe(name: str, written: dict[str, Any], inherited: set[str], is_starting: bool) -> tuple[object, ...]:
    """A server's command line, its environment, why it cannot start, and the variables that only the caller has."""
    server = internals.expand_server(internals.expand_config(written))  # Once on loading, and once on connecting.
    unset = ", ".join(sorted(_references(written) - set(os.environ)))
    lacking = f"it needs {unset}, which is not set; add that to Hermes's .env" if unset else None
    obstacle = _objection(name, server, is_starting) or lacking
    # The MCP library adds LOGNAME.
    command, env = server["command"], {key: os.environ[key] for key in ["LOGNAME"] if key in os.environ}
    env |= internals.server_environment(server["env"])
    if is_starting and not obstacle:
        try:
            command, env = internals.find_server(command, env)
        except Exception as error:  # A later release may have to install its own `npx` or `uvx` first.
            obstacle = f"Hermes cannot start it: {error}"
    return [command, *server["args"]], env, obstacle, sorted(inherited & _references(written))


def _references(server: dict[str, Any]) -> set[str]:
    texts = [server["command"], *server["args"], *server["env"].values()]
    return {name for text in texts for name in _REFERENCE.findall(text)}


def _objection(name: str, server: dict[str, Any], is_starting: bool) -> str | None:
    """Why Hermes would not start this server. It checks no URL, so sharing must not become a way around that."""
    find_malware = internals.find_malware.get()
    if name in (internals.managed_config().get("mcp_servers") or {}):
        return "the administrator's managed config sets it, and the proxy would not follow that"
    if issues := internals.validate_server(name, server):
        return f"Hermes refuses it: {issues[0]}"
    if is_starting and (finding := find_malware(server["command"].strip(), server["args"])):
        return f"Hermes refuses it: {finding}"
    return None


if __name__ == "__main__":
    sys.modules["mcp"] = None  # type: ignore[assignment]  # Hermes does without the library, which takes 1 s to load.
    for variable in [name for name in os.environ if name.startswith("HERMES_KANBAN_")]:
        del os.environ[variable]  # They are those of the one session that happened to start the proxy.
    with redirect_stdout(sys.stderr):
        result = answer(**json.load(sys.stdin))
    json.dump(result, sys.stdout)
