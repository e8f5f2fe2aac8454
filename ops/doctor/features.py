"""Which features this release of Hermes leaves off, and why."""

import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from ...execution.health import Health
from ...execution.installed import internals
from ...execution.installed.host import install_trees
from ...execution.installed.installation import injection_obstacle
from ...execution.launch import python_command
from ...execution.processes import environment_for, run
from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags

_REMEDY = "upgrade hermes-planner, or report this with Hermes's version"


def report(home: Path, flags: set[str], thorough: bool) -> Health | None:
    """The features that this Hermes leaves off, each a problem if its flag is on. None if there is nothing to say."""
    if not install_trees():
        return None
    source = Path(install_trees()[0])
    # A look at the source is quick. Only loading a name proves that it is missing.
    is_in_doubt = thorough or not all(_is_defined(source, private) for private in internals.TABLE)
    lacking = _load_all() if is_in_doubt else []
    by_feature = {private.feature: private.absence for private in reversed(lacking)}
    off = list(reversed(by_feature.values()))
    if Flags(os.environ).gates_all:
        off += filter(None, [injection_obstacle(home)])
    if not (off or thorough):
        return None
    problems = [f"{absence}; {_REMEDY}" for feature, absence in by_feature.items() if feature.flag in flags]
    summary = "; ".join(off) or f"this Hermes has all {len(internals.TABLE)} of the private names that we use"
    return Health(summary, problems, {"off": off}, is_a_choice=bool(off and not problems))


def _is_defined(source: Path, private: internals.Private) -> bool:
    for module, _, name in (place.partition(":") for place in private.places):
        path, last = source.joinpath(*module.split(".")), name.rpartition(".")[2]
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            with suppress(OSError):
                text = file.read_text(encoding="utf-8", errors="replace")
                if f"def {last}(" in text or any(re.search(rf"{start}{last}(:| =)", text) for start in ("\n", "self.")):
                    return True
    return False


def _load_all() -> list[internals.Private]:
    """The private names that cannot be loaded. Hermes gets a scratch home, since loading it writes there."""
    with tempfile.TemporaryDirectory() as scratch:
        done = run(python_command(internals.__file__), env=environment_for(Path(scratch)), limit_s=120, name="Hermes")
    if done.status:
        raise PlannerError("Hermes's modules cannot be loaded; `hermes doctor` may say why")
    return [internals.TABLE[number] for number in json.loads(done.stdout.splitlines()[-1])]
