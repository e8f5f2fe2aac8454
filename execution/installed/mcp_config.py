"""Works out how Hermes would start a stdio server: `${VAR}` values, environment and safety checks.

This runs as a script, a JSON question on stdin and the answer on stdout, because Hermes loads its secrets into the
environment of whichever process asks.
"""

import json
import os
import re
import shutil
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass

from . import internals

_PASSED_ON = {"PATH", "HOME", "USER", "USERNAME", "LOGNAME", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR", "TMP", "TEMP"}
_PLAIN_REFERENCE = re.compile(r"\$\{([^}]+)\}")
_REFERENCE = re.compile(r"\$\{\s*(?:env:\s*)?([^}]+?)\s*\}")


def answer(servers: dict[str, dict[str, Any]], check_malware: bool) -> dict[str, Any]:
    if find_spec("hermes_cli") is None:
        return {"error": f"{sys.executable} cannot import Hermes; install hermes-planner into Hermes's environment"}
    inherited = _load_secrets({name for server in servers.values() for name in _references(server)})
    return {
        "servers": {name: _describe(name, server, inherited, check_malware) for name, server in servers.items()},
        "loopback_is_proxied": bool({"http", "all"} & set(getproxies_environment())) and not proxy_bypass("127.0.0.1"),
    }


def _load_secrets(wanted: set[str]) -> set[str]:
    """Has Hermes fill the environment, and gives the wanted variables that only the caller's environment has."""
    held = {name: os.environ.pop(name) for name in wanted - _PASSED_ON - {"HERMES_HOME"} if name in os.environ}
    import hermes_cli

    internals.load_env_file(project_env=Path(hermes_cli.__file__).parents[1] / ".env")
    inherited = {name: value for name, value in held.items() if name not in os.environ}
    os.environ.update(inherited)
    return set(inherited)


def _describe(name: str, server: dict[str, Any], inherited: set[str], check_malware: bool) -> tuple[object, ...]:
    """A server's command line, its environment, why it cannot start, and the variables that it inherits."""
    expanded: dict[str, Any] = {
        "command": _expand(server["command"]),
        "args": [_expand(argument) for argument in server["args"]],
        "env": {key: _expand(value) for key, value in server["env"].items()},
    }
    env = {key: value for key, value in os.environ.items() if key in _PASSED_ON or key.startswith("XDG_")}
    env |= expanded["env"]
    command = _locate(os.path.expanduser(expanded["command"].strip()), env.get("PATH"))
    path = [folder for folder in env.get("PATH", "").split(os.pathsep) if folder]
    if folder := os.path.dirname(command):
        env["PATH"] = os.pathsep.join(path if folder in path else [folder, *path])
    unset = ", ".join(sorted(variable for variable in _references(server) if variable not in os.environ))
    lacking = f"it needs {unset}, which is not set; add that to Hermes's .env" if unset else None
    obstacle = _objection(name, expanded, check_malware) or lacking
    return [command, *expanded["args"]], env, obstacle, sorted(inherited & _references(server))


def _references(server: dict[str, Any]) -> set[str]:
    texts = [server["command"], *server["args"], *server["env"].values()]
    return {name for text in texts for name in _REFERENCE.findall(text)}


def _expand(text: str) -> str:
    """Expands variables twice, as Hermes does on loading and on connecting. The second pass skips an empty value."""
    from hermes_cli import __version__

    first = _PLAIN_REFERENCE if __version__ == "0.19.0" else _REFERENCE
    loaded = first.sub(lambda reference: os.environ.get(reference[1], reference[0]), text)
    return _REFERENCE.sub(lambda reference: os.environ.get(reference[1]) or reference[0], loaded)


def _locate(command: str, path: str | None) -> str:
    if os.sep in command:
        return command
    found = shutil.which(command, path=path)
    if not found and command in ("node", "npm", "npx"):
        folders = [f"{os.environ['HERMES_HOME']}/node/bin", os.path.expanduser("~/.local/bin"), "/usr/local/bin"]
        found = shutil.which(command, path=os.pathsep.join(folders))
    return found or command


def _objection(name: str, server: dict[str, Any], check_malware: bool) -> str | None:
    """Why Hermes would not start this server. It checks no URL, so sharing must not become a way around that."""
    try:
        managed_config, validate = internals.managed_config.get(), internals.validate_server.get()
        find_malware = internals.find_malware.get()
    except internals.Missing as error:
        return f"one of Hermes's safety checks for servers cannot be found in this release ({error})"
    if name in (managed_config().get("mcp_servers") or {}):
        return "the administrator's managed config sets it, and the proxy would not follow that"
    if issues := validate(name, server):
        return f"Hermes refuses it: {issues[0]}"
    if check_malware and (finding := find_malware(server["command"].strip(), server["args"])):
        return f"Hermes refuses it: {finding}"
    return None


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = answer(**json.load(sys.stdin))
    json.dump(result, sys.stdout)
