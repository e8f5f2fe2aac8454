"""The checks of `status` and `doctor`, in their order. Each gives a `Health`, or None to be left out."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from ...evals.habits.reflection import waiting_habits
from ...execution.authority.state import current
from ...execution.files.walk import walk
from ...execution.health import Health
from ...execution.host import Host
from ...execution.installed.config_file import is_enabled, read_config, read_config_or_nothing
from ...execution.installed.host import host_with_skills, install_trees
from ...execution.installed.installation import hermes_version, is_findable
from ...execution.notes import health as notes
from ...execution.orders.triggers import health as triggers
from ...execution.plugins.recipes import load_recipes
from ...execution.receipts.store import ReceiptStore
from ...execution.sandbox.confine import available_confinement
from ...execution.sandbox.process import Job, Workers
from ...execution.sandbox.protocol import Access, Skip
from ...execution.storage.home import data_folder
from ...execution.storage.sqlite_file import OLDEST_SQLITE
from ...execution.storage.toml_files import load_settings
from ...execution.turn.incoming import build_scope
from ...execution.write import health as writes
from ...planner.errors import PlannerError
from ...policy.authority.scope import Scope
from ..proxy import health as proxy
from ..reaper import health as reaper
from ..routines import health as jobs
from ..version import OLDEST_HERMES, VERSION
from . import features, skills
from .status import Status

_RECENT_TURNS = 200
_MIN_FREE_BYTES = 1 << 20
_MAX_ROOTS_SHOWN = 8
_MAX_FILES_CHECKED = 5_000
_COMMON_PLATFORMS = ("cli", "tui", "cron", "telegram", "discord", "slack", "whatsapp", "signal", "matrix", "email")


def _home(status: Status) -> Health:
    """Whether the home exists and, for `doctor`, whether the layer's files belong to its owner."""
    home, folder = status.home, data_folder(status.home)
    if not home.is_dir():
        return Health(str(home), [f"{home} does not exist; run `hermes setup`, or set HERMES_HOME"])
    owner = home.stat()
    for path in (folder.parent, folder, *islice(folder.rglob("*"), _MAX_FILES_CHECKED)) if status.thorough else ():
        if os.path.exists(path) and path.stat().st_uid != owner.st_uid:
            remedy = f"as root, run: chown -R {owner.st_uid}:{owner.st_gid} {folder.parent}"
            return Health(str(home), [f"{path} does not belong to the home's owner; {remedy}"])
    return Health(str(home))


def _plugin(status: Status) -> Health:
    """Whether Hermes loads the plugin. Only `doctor` takes it for a fault if not."""
    status.enabled = is_enabled(read_config(status.home))
    if not status.thorough:
        return Health(f"{VERSION}, {'enabled' if status.enabled else 'not enabled'}")
    if (version := hermes_version()) is None:
        raise PlannerError("this Python has no Hermes; install hermes-planner into Hermes's environment")
    if [*map(int, re.findall(r"\d+", version))] < [*map(int, OLDEST_HERMES.split("."))]:
        raise PlannerError(f"Hermes {version} is too old; upgrade it to {OLDEST_HERMES} or later")
    if not is_findable(status.home):
        raise PlannerError("Hermes cannot find the plugin; install it with ./install.sh")
    if not status.enabled:
        raise PlannerError("not enabled; run: hermes-planner setup")
    return Health(f"{VERSION}, enabled in Hermes {version}")


def _sqlite(status: Status) -> Health | None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise PlannerError(f"SQLite {sqlite3.sqlite_version} is older than {oldest}; use a newer Python")
    return None


def _receipts(status: Status) -> Health:
    store = ReceiptStore(data_folder(status.home), wait_s=1)
    count, status.turns = store.count(), list(islice(store.turns(), _RECENT_TURNS))
    size, waiting = store.path.stat().st_size if count else 0, len(store.waiting.files())
    problem = _write_obstacle(store.path)
    if waiting and not problem:
        problem = f"{waiting} entries wait for another program to close its query on {store.path}; none is lost"
    if status.thorough and not problem and (chain := store.verify()).problem:
        problem = f"row {chain.row} {chain.problem}; move receipts.db away to start anew"
    recent = ", ".join(f"{number} {decision}" for decision, number in status.recent_turns.items()) or "none"
    summary = f"{count:,} in {size / 1e6:.1f} MB; recent turns: {recent}"
    return Health(summary, [problem] if problem else [], {"count": count, "bytes": size, "waiting": waiting})


def _write_obstacle(path: Path) -> str | None:
    nearest = next(folder for folder in path.parents if os.path.exists(folder))
    loss = "so no turn gets a receipt or a briefing"
    for needed in (nearest, path):
        if os.path.exists(needed) and not os.access(needed, os.W_OK):
            return f"{needed} is read-only, {loss}; mend its mode, its owner or its mount"
    return f"the disk of {nearest} is full, {loss}" if shutil.disk_usage(nearest).free < _MIN_FREE_BYTES else None


def _flags(status: Status) -> Health:
    flags, live = status.flags, status.live
    here = [name for name in flags.in_force() if name != "WRITE" or not flags.gates_all]
    here += ["WRITE=all"] * flags.gates_all
    summary = f"{', '.join(here) or 'none'} in .env or this shell"
    if live:
        summary += f"; {', '.join(live.flags)} in the newest live turn ({live.platform}, {live.time[:19]} UTC)"
    elif status.thorough and not here:
        summary += ", so the planner is off; `setup` turns it on"
    return Health(summary, flags.warnings(), is_a_choice=not (here or live or flags.warnings()))


def _config(status: Status) -> Health:
    status.settings = settings = load_settings(data_folder(status.home))
    kept = f"the newest {settings.receipt_detail_mb:g} MB of turns' detail are kept"
    return Health(f"the deadline is {settings.deadline_ms} ms; {kept}")


def _confinement(status: Status) -> Health:
    kernel, config = available_confinement(), data_folder(status.home) / "config.toml"
    if not (problem := kernel.problem):
        return Health(f"Landlock ABI {kernel.landlock_abi} and seccomp")
    if not (kernel.landlock_abi or kernel.cause):
        problem += " (it needs Linux 5.13 or later, with landlock in the host's lsm= boot option)"
    if status.settings and status.settings.allow_unconfined_reads:
        return Health("unavailable", [f"reads run UNCONFINED: {problem}, and allow_unconfined_reads is set"])
    remedy = f"to accept that risk, set allow_unconfined_reads = true in {config}"
    return Health("unavailable", [f"reads stay at shadow: {problem}; {remedy}"])


def _roots(status: Status) -> Health | None:
    if not status.settings:
        return None
    host = Host(cwd=status.cwd, install_trees=install_trees())
    scope, problems = build_scope(os.path.realpath(status.cwd), status.home, status.settings, host), []
    for root in status.settings.roots:
        real = os.path.realpath(os.path.expanduser(root))
        if refusal := scope.search_refusal(real) if os.path.exists(real) else "it does not exist":
            problems.append(f"the configured root {root} is not used: {refusal}")
    if status.thorough and scope.roots and not available_confinement().problem and (refused := _refused_reads(scope)):
        remedy = "Landlock may not work on that file system, as on Docker Desktop's bind mounts; use a volume"
        problems.append(f"a confined worker cannot read {'; '.join(refused[:3])}; {remedy}")
    summary = f"from this directory: {_listed(scope.roots)}"
    if not scope.roots:
        summary += f" (work in a project's folder, create {status.home}/workspace, or set roots in config.toml)"
    if status.live:
        summary += f"; in the newest live turn: {_listed(tuple(status.live.roots))}"
    return Health(summary, problems, {"roots": list(scope.roots)}, is_a_choice=not (scope.roots or problems))


def _listed(roots: tuple[str, ...]) -> str:
    more = f" and {len(roots) - _MAX_ROOTS_SHOWN} more" if len(roots) > _MAX_ROOTS_SHOWN else ""
    return (", ".join(roots[:_MAX_ROOTS_SHOWN]) or "none") + more


def _refused_reads(scope: Scope) -> list[str]:
    """Has a confined worker read each root and a file in it, which a kernel with Landlock can still refuse."""
    paths: list[str] = []
    for root in scope.roots:
        inside = [node.path for node in islice(walk(root, scope), 200)] if os.path.isdir(root) else []
        files = (path for path in inside if os.path.isfile(path) and not os.path.islink(path))
        paths += islice((path for path in (root, *files) if os.access(path, os.R_OK)), 2)
    jobs = [Job("hermes_planner.execution.read.read_file:probe", {"path": path}) for path in paths]
    with closing(Workers()) as workers:
        results = workers.run(jobs, Access(scope, "/", "", scope.roots, time.monotonic() + 20))
    return [f"{path}: {result}" for path, result in zip(paths, results, strict=True) if isinstance(result, Skip)]


def _platforms(status: Status) -> Health | None:
    if not status.settings:
        return None
    configured, config, problems = status.settings.platforms, data_folder(status.home) / "config.toml", []
    seen = {turn.platform for turn in status.turns or () if "READ" in turn.flags}
    if unbriefed := sorted(seen - {"subagent", "curator", "webhook", "cron", *configured}):
        wanted = ", ".join(f'"{name}"' for name in (*configured, *unbriefed))
        remedy = f"to brief them, put in {config}: platforms = [{wanted}]"
        problems.append(f"turns from {', '.join(unbriefed)} go unbriefed; {remedy}")
    for name in sorted(set(configured) - seen - set(_COMMON_PLATFORMS)) if status.turns is not None else ():
        meant = get_close_matches(name, _COMMON_PLATFORMS, n=1, cutoff=0.8)
        remedy = f"did you mean {meant[0]}?" if meant else "check its name against a receipt's `platform`"
        problems.append(f"no turn has come from the platform {name!r} in {config}; {remedy}")
    return Health(", ".join(configured) or "none", problems, is_a_choice=bool(problems))


def _authority(status: Status) -> Health | None:
    if not status.settings:
        return None
    if status.turns is None:  # Authority is read from the receipts too, and would wait for a locked file again.
        raise PlannerError("no read runs until the receipts can be read")
    authority = current(data_folder(status.home))
    reads_run = not available_confinement().problem or status.settings.allow_unconfined_reads
    status.rungs = {name: rung if reads_run else "shadow" for name, rung in sorted(authority.rungs.items())}
    status.paused = authority.paused
    if notices := authority.demotion_notices():
        status.parts["demotions"] = Health(f"{len(notices)} lately", notices)
    by_rung = {rung: [name for name in status.rungs if status.rungs[name] == rung] for rung in status.rungs.values()}
    summary = "; ".join(f"{rung}: {', '.join(names)}" for rung, names in sorted(by_rung.items()))
    return Health(
        summary if status.reads_are_on else "every read is at shadow while READ is off",
        [authority.halt] if authority.halt else [],
        is_a_choice=authority.paused and not authority.problem,
    )


def _habits(status: Status) -> Health | None:
    if not status.settings or status.turns is None:
        return None
    home, accepted, waiting = status.home, len(load_recipes(data_folder(status.home))), 0
    with suppress(PlannerError, OSError):  # The history is Hermes's, and `reflect` says what is wrong with it.
        waiting = waiting_habits(home, host_with_skills(read_config_or_nothing(home), home), status.turns)
    summary = f"{accepted or 'none'} accepted"
    if waiting:
        summary += f"; {waiting} waiting: see `reflect`, then `reflect --accept all`"
    return Health(summary, facts={"accepted": accepted, "waiting": waiting})


CHECKS: dict[str, Callable[[Status], Health | None]] = {
    "home": _home,
    "plugin": _plugin,
    "sqlite": _sqlite,
    "receipts": _receipts,
    "flags": _flags,
    "config": _config,
    "confinement": _confinement,
    "roots": _roots,
    "platforms": _platforms,
    "authority": _authority,
    "notes": lambda status: notes.report(status.home),
    "writes": lambda status: writes.report(status.home),
    "jobs": lambda status: jobs.report(status.home),
    "triggers": lambda status: triggers.report(status.home),
    "reaper": lambda status: reaper.report(status.home),
    "proxy": lambda status: proxy.report(status.home),
    "features": lambda status: features.report(status.home, status.flags_on, status.thorough),
    "skills": lambda status: skills.report(status.home, status.cwd),
    "habits": _habits,
}
