"""Commands that start a Python which can import all that this one can.

Later releases of Hermes run a bare interpreter with `-I` and set `sys.path` by hand, so `sys.executable` alone finds
neither Hermes nor our dependencies. There the command runs this file as a script, which restores the path first. So
does one for a script of our own package, which Hermes's plugin installer puts nowhere on the path.
"""

import os
import runpy
import site
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]


def has_borrowed_path() -> bool:
    """Whether the import path may have been set by a launcher, and not by the interpreter's own environment."""
    return bool(sys.flags.isolated)


def python_command(*target: str) -> list[str]:
    """`target` is a script's path or `"-m", MODULE`, and then its arguments. It needs no variable and no cwd."""
    if not has_borrowed_path():
        # -P keeps a script's neighbours (`evals`, `policy`) and the working folder from hiding other modules.
        return [sys.executable, "-P", *([__file__, ""] if _own_module(target[0]) else []), *target]
    path = os.pathsep.join(folder for folder in sys.path if os.path.isabs(folder) and os.path.exists(folder))
    return [sys.executable, "-I", str(Path(__file__).resolve()), path, *target]


def own_command() -> list[str]:
    """Our command line. For one that is stored and must outlive an update of Hermes, see `lasting_command`."""
    return python_command(str(_ROOT / "__main__.py"))


def _own_module(target: str) -> str | None:
    script = Path(target).resolve()
    is_ours = os.path.isabs(target) and script.is_relative_to(_ROOT / "execution")
    return ".".join(["hermes_planner", *script.relative_to(_ROOT).with_suffix("").parts]) if is_ours else None


def _run(path: str, target: str, *arguments: str) -> None:
    if path:
        sys.path[:] = path.split(os.pathsep)
        for folder in [folder for folder in sys.path if folder.endswith("site-packages")]:
            site.addsitedir(folder)  # An editable install needs its .pth file run.
    if module := _own_module(target):
        spec = spec_from_file_location("hermes_planner", _ROOT / "__init__.py")
        assert spec and spec.loader
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
        target, arguments = "-m", (module, *arguments)
    if target == "-m":
        sys.argv[:] = arguments
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv[:] = [target, *arguments]
        runpy.run_path(target, run_name="__main__")


if __name__ == "__main__":
    _run(*sys.argv[1:])
