"""For `setup --undo`: takes back what the other commands have put into Hermes, and says what each thing was."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ...execution.installed import script_jobs
from ...execution.orders.installing import remove_trigger
from ...execution.orders.triggers.store import TriggerStore
from ...execution.routines.jobs import Jobs
from ...execution.routines.store import RoutineStore
from ...planner.errors import PlannerError
from ..proposals.routines import Routines
from ..proxy import sharing
from ..proxy.config_file import ConfigFile
from ..proxy.state import ShareSettings
from ..reaper import schedule
from ..reaper.health import schedule_file


def remove_the_rest(home: Path) -> Iterator[tuple[bool, str]]:
    """Takes each thing back, and yields whether it could and a line about it. A failure stops no other."""
    parts: dict[str, Callable[[Path], Iterator[str]]] = {
        "routines": _routines,
        "scheduled orders": _orders,
        "triggers": _triggers,
        "shared MCP servers": _sharing,
        "the reaper's schedule": _reaper,
    }
    for name, remove in parts.items():
        try:
            yield from ((True, line) for line in remove(home))
        except (PlannerError, OSError) as error:
            yield False, f"{name}: {error}"


def _routines(home: Path) -> Iterator[str]:
    for routine in (routine for routine in RoutineStore(home).routines().values() if not routine.removed):
        Routines(home).remove(routine.id)
        yield f"the routine of {routine.name}"


def _orders(home: Path) -> Iterator[str]:
    for job in (job for job in Jobs(home).by_id.values() if job.no_agent):
        script_jobs.uninstall(home, job.script.removesuffix(".sh"))
        when = job.schedule.expr or f"every {job.schedule.minutes or 0:g}m"
        yield f"the scheduled order in {job.workdir} ({when}): {job.prompt}"


def _triggers(home: Path) -> Iterator[str]:
    for trigger in TriggerStore(home).triggers():
        remove_trigger(home, trigger.id)
        yield f"the trigger on {trigger.on}: {trigger.order.request}"


def _sharing(home: Path) -> Iterator[str]:
    if ShareSettings.load(home) and (config := ConfigFile(home)).shared:
        sharing.unshare(config)
        yield f"the sharing of {', '.join(config.shared)}"


def _reaper(home: Path) -> Iterator[str]:
    if schedule_file(home).exists():
        schedule.remove(home)
        yield "the reaper's schedule"
