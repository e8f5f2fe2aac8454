"""What `plan --model` does. No live turn can import this."""

import os
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ...policy.settings.flags import Flags
from ...policy.settings.model import flag_refusal, size_refusal
from ..host import Host
from ..layer import Layer
from ..plugins.hookspecs import PROJECT
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from .attempt import Attempt, refuse_if
from .planner import Consent, ModelPlanner


def plan_with_model(
    home: Path, request: str, *, cwd: str | None, read: bool, host: Callable[[], Host], consent: Consent
) -> dict[str, Any]:
    """`Layer.plan`'s answer, with a `model` key that says whose plan it is. Raises `Refusal`."""
    folder = data_folder(home)
    with Attempt(folder) as attempt:
        refuse_if(flag_refusal(Flags(os.environ)))
        refuse_if(size_refusal(len(request.encode(errors="replace"))))
        planner = ModelPlanner(attempt, load_settings(folder).model, consent)
        installed = [point.load() for point in entry_points(group=PROJECT)]
        with Layer(home, flags=(), plugins=[*installed, planner]) as layer:
            plan = layer.plan(request, cwd=cwd, read=read, host=host)
    model = {
        "used": planner.problem is None,
        "outcome": attempt.result["outcome"],
        "problem": planner.problem,
        "destination": attempt.facts["destination"],
        "name": attempt.facts["model"],
        "receipt": attempt.id,
    }
    return plan | {"model": model}
