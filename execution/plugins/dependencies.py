"""`hermes plugins install` installs no dependencies, so the layer checks for them itself."""

import shlex
import sys
from importlib.util import find_spec

# Module name to requirement. A test holds this to pyproject.toml and plugin.yaml.
REQUIREMENTS = {
    "filelock": "filelock>=3.16,<5",
    "jinja2": "jinja2>=3.1,<4",
    "markdown_it": "markdown-it-py>=3.0,<5",
    "networkx": "networkx>=3.4,<4",
    "pathspec": "pathspec>=0.12.1,<2",
    "pluggy": "pluggy>=1.5,<2",
    "psutil": "psutil>=5.9.8,<8",
    "pydantic": "pydantic>=2.12,<3",
    "rich": "rich>=13.9,<16",
    "ruamel": "ruamel.yaml>=0.18,<0.20",
    "tomli_w": "tomli-w>=1.0,<2",
    "tree_sitter": "tree-sitter>=0.25,<0.28",
    "tree_sitter_bash": "tree-sitter-bash>=0.25,<0.26",
}
LINUX_REQUIREMENTS = {"py_landlock": "py-landlock>=0.1.1,<0.2", "pyseccomp": "pyseccomp>=0.1.2,<0.2"}


def missing_dependencies() -> str | None:
    """One line with the command that installs what is missing, or None."""
    needed = REQUIREMENTS | (LINUX_REQUIREMENTS if sys.platform == "linux" else {})
    missing = [requirement for module, requirement in needed.items() if find_spec(module) is None]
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
