"""The part of `status` that says whether habits wait to be accepted."""

from collections.abc import Sequence
from pathlib import Path

from ...evals.habits.reflection import waiting_habits
from ...execution.installed.config_file import read_config_or_nothing
from ...execution.installed.host import host_with_skills
from ...execution.plugins.recipes import load_recipes
from ...execution.receipts.receipt import RecordedTurn
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError
from .status import PartStatus


def habits_status(home: Path, recent: Sequence[RecordedTurn]) -> PartStatus:
    try:
        accepted = len(load_recipes(data_folder(home)))
    except (PlannerError, OSError) as error:
        return PartStatus(problems=[str(error)])
    try:
        waiting = waiting_habits(home, host_with_skills(read_config_or_nothing(home), home), recent)
    except (PlannerError, OSError):  # The history is Hermes's, and `reflect` says what is wrong with it.
        waiting = 0
    summary = f"{accepted or 'none'} accepted" + (
        f"; {waiting} waiting: see `reflect`, then `reflect --accept all`" if waiting else ""
    )
    return PartStatus.model_validate({"summary": summary, "problems": [], "accepted": accepted, "waiting": waiting})
