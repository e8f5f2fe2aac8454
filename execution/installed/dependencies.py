"""Checks for the dependencies that plugin.yaml lists, since `hermes plugins install` may install none."""

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

# No YAML library is used here, since it may be what is missing.
_LISTED = re.compile(r"""^  - "([^";]+)(?:; sys_platform == '(\w+)')?"$""", re.MULTILINE)


def requirements() -> list[str]:
    """Those of this platform."""
    manifest = (Path(__file__).parents[2] / "plugin.yaml").read_text(encoding="utf-8")
    listed = _LISTED.findall(manifest.partition("python_dependencies:")[2])
    return [requirement for requirement, platform in listed if platform in ("", sys.platform)]


def is_installed(requirement: str) -> bool:
    module = re.split(r"[^\w-]", requirement)[0].replace("-", "_").removesuffix("_py")
    return find_spec(module) is not None


def missing_dependencies() -> str | None:
    """One line with the command that installs what is missing, or None."""
    missing = [requirement for requirement in requirements() if not is_installed(requirement)]
    if not missing:
        return None
    return f"dependencies are missing, so the planner stays off; run: {install_command(*missing)}"


def install_command(*requirements: str) -> str:
    if sys.flags.isolated:  # A later Hermes runs a bare Python, and installs what plugin.yaml lists by itself.
        return "hermes plugins update planner"
    # Hermes's install script makes its environment with uv, which leaves pip out.
    has_pip = find_spec("pip") is not None
    install = [sys.executable, "-m", "pip", "install"] if has_pip else ["uv", "pip", "install", "-p", sys.executable]
    return shlex.join([*install, *requirements])
