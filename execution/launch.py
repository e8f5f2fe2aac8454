"""The command lines that start a Python which can import all that this one can.

Later releases of Hermes run a bare interpreter with `-I` and set `sys.path` by hand, and Hermes's plugin installer puts
our package nowhere on that path. So such a command runs this file as a script, which restores the path and loads the
package as `hermes_planner`, whatever Hermes calls it. As a script, it may import only the standard library.
"""

import json
import os
import pkgutil
import runpy
import site
import sys
from importlib.util import module_from_spec, spec_from_file_location

_FILE = os.path.realpath(__file__)
_ROOT = os.path.dirname(os.path.dirname(_FILE))


def has_borrowed_path() -> bool:
    """Whether the import path may have been set by a launcher, and not by the interpreter's own environment."""
    return bool(sys.flags.isolated)


def python_command(*target: str) -> list[str]:
    """Runs a script's path or `"-m", MODULE`, and then its arguments. It needs no variable and no working folder."""
    if has_borrowed_path():
        return [sys.executable, "-I", _FILE, _import_path(), *target]
    # -P keeps a script's neighbours (`evals`, `policy`) and the working folder from hiding other modules.
    return [sys.executable, "-P", *([_FILE, ""] if _own_module(target[0]) else []), *target]


def own_command() -> list[str]:
    """Our command line. For one that is stored and must outlive an update of Hermes, see `lasting_command`."""
    return python_command(os.path.join(_ROOT, "__main__.py"))


def bare_command(function: str, **arguments: object) -> list[str]:
    """Calls `module:function` in an isolated Python, such as a confined worker."""
    options = ["-I", "-X", "utf8", *(["-B"] if sys.dont_write_bytecode else [])]
    return [sys.executable, *options, _FILE, _import_path(), "--call", function, json.dumps(arguments)]


def bare_environment() -> dict[str, str]:
    """The environment of a worker, which inherits no secret. Each malloc arena would take 64 MB of its memory limit."""
    return {"MALLOC_ARENA_MAX": "1", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}


def _import_path() -> str:
    return os.pathsep.join(folder for folder in sys.path if os.path.isabs(folder) and os.path.exists(folder))


def _own_module(target: str) -> str | None:
    script = os.path.realpath(target)
    is_ours = os.path.isabs(target) and script.startswith(f"{_ROOT}/execution/")
    return "hermes_planner" + script.removeprefix(_ROOT).removesuffix(".py").replace("/", ".") if is_ours else None


def _load_package() -> None:
    spec = spec_from_file_location("hermes_planner", os.path.join(_ROOT, "__init__.py"))
    assert spec and spec.loader
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _main(path: str, target: str, *arguments: str) -> None:
    folders = path.split(os.pathsep) if path else []
    if target == "--call":
        sys.path += [folder for folder in folders if folder not in sys.path]
        _load_package()
        pkgutil.resolve_name(arguments[0])(**json.loads(arguments[1]))
        return
    sys.path[:] = folders or sys.path
    for folder in folders:
        if folder.endswith("site-packages"):
            site.addsitedir(folder)  # An editable install needs its .pth file run.
    if module := _own_module(target):
        _load_package()
        target, arguments = "-m", (module, *arguments)
    if target == "-m":
        sys.argv[:] = arguments
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv[:] = [target, *arguments]
        runpy.run_path(target, run_name="__main__")


if __name__ == "__main__":
    _main(*sys.argv[1:])
