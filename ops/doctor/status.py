"""What is in force now, for `status` and `/planner`. It answers even when dependencies are missing."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ...execution.hermes.config_file import is_enabled, read_config
from ...execution.plugins.dependencies import missing_dependencies
from ...execution.receipts.store import Receipt, ReceiptStore
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError
from ...policy.authority.scope import Scope
from ..plugin import current_flags
from ..version import VERSION
from .parts import part_reports

RECENT_TURNS = 200
_COMMON_PLATFORMS = ("cli", "tui", "cron", "telegram", "discord", "slack", "whatsapp", "signal", "matrix", "email")


def gather(home: Path, cwd: str) -> dict[str, Any]:
    flags = current_flags()
    state: dict[str, Any] = {
        "schema": 1,
        "version": VERSION,
        "home": str(home),
        "enabled": False,
        "shell_flags": flags.in_force(),
        "gates_all": flags.gates_all,
        "live": None,
        "recent_turns": {},
        "parts": part_reports(home),
        "faults": defaultdict(list, flags=flags.warnings()),
    }
    if not home.is_dir():
        state["faults"]["home"].append(f"{home} does not exist; run `hermes setup`, or set HERMES_HOME")
    turns: list[Receipt] = []
    try:
        turns = list(islice(ReceiptStore(data_folder(home)).newest_first("turn"), RECENT_TURNS))
        state |= _from_turns(turns)
    except (PlannerError, OSError) as error:
        state["parts"]["receipts"]["problems"] = [str(error)]
    if remedy := missing_dependencies():
        state["faults"]["dependencies"].append(remedy)
    else:
        try:
            state["enabled"] = is_enabled(read_config(home))
        except PlannerError as error:
            state["faults"]["plugin"].append(str(error))
        try:
            _add_policy(state, home, cwd, turns)
        except (PlannerError, OSError) as error:
            state["faults"]["config"].append(str(error))
    faults = state["faults"] | {name: report["problems"] for name, report in state["parts"].items()}
    state["faults"] = {topic: problems for topic, problems in faults.items() if problems}
    state["problems"] = [problem for problems in faults.values() for problem in problems]
    return state


def _from_turns(turns: list[Receipt]) -> dict[str, Any]:
    shown = ("time", "platform", "flags", "cwd", "roots", "decision", "reason")
    return {
        "live": {name: turns[0].get(name) for name in shown} if turns else None,
        "recent_turns": dict(Counter(turn["decision"] for turn in turns)),
    }


def scope_from(cwd: str, home: Path) -> Scope:
    from ...execution.hermes.host import install_trees
    from ...execution.host import Host
    from ...execution.storage.toml_files import load_settings
    from ...execution.turn.roots import build_scope

    settings = load_settings(data_folder(home))
    return build_scope(os.path.realpath(cwd), home, settings, Host(cwd=cwd, install_trees=install_trees()))


def _add_policy(state: dict[str, Any], home: Path, cwd: str, turns: list[Receipt]) -> None:
    from ...execution.authority import state as authority
    from ...execution.sandbox.confine import available_confinement
    from ...execution.storage.toml_files import load_settings

    confinement = available_confinement()
    state["confinement"] = {"confined": not confinement.problem, **confinement._asdict()}
    settings = load_settings(data_folder(home))
    scope = scope_from(cwd, home)
    in_force = authority.current(data_folder(home))
    reads_run = not confinement.problem or settings.allow_unconfined_reads
    state |= {
        "roots": scope.roots,
        "deadline_ms": settings.deadline_ms,
        "receipt_detail_mb": settings.receipt_detail_mb,
        "platforms": settings.platforms,
        "rungs": {name: rung if reads_run else "shadow" for name, rung in in_force.rungs.items()},
        "paused": in_force.paused,
    }
    config, faults = data_folder(home) / "config.toml", state["faults"]
    if in_force.halt:
        faults["authority" if in_force.problem else "pause"].append(in_force.halt)
    faults["confinement"] += _confinement_problems(confinement.problem, reads_run, config)
    faults["roots"] += _unused_roots(settings.roots, scope)
    faults["platforms"] += _platform_problems(settings.platforms, turns, config)


def _confinement_problems(problem: str | None, reads_run: bool, config: Path) -> Iterator[str]:
    if problem and reads_run:
        yield f"reads run UNCONFINED: {problem}, and allow_unconfined_reads is set"
    elif problem:
        yield f"reads stay at shadow: {problem}; to accept that risk, set allow_unconfined_reads = true in {config}"


def _unused_roots(roots: Sequence[str], scope: Scope) -> Iterator[str]:
    for root in roots:
        real = os.path.realpath(os.path.expanduser(root))
        if refusal := scope.search_refusal(real) if os.path.exists(real) else "it does not exist":
            yield f"the configured root {root} is not used: {refusal}"


def _platform_problems(configured: Sequence[str], turns: list[Receipt], config: Path) -> Iterator[str]:
    seen = {turn["platform"] for turn in turns if "READ" in turn["flags"]} - {"subagent", "curator", "webhook"}
    if unbriefed := sorted(seen - set(configured)):
        wanted = ", ".join(f'"{name}"' for name in (*configured, *unbriefed))
        yield f"turns from {', '.join(unbriefed)} go unbriefed; to brief them, put in {config}: platforms = [{wanted}]"
    for name in sorted(set(configured) - seen - set(_COMMON_PLATFORMS)):
        from difflib import get_close_matches

        meant = get_close_matches(name, _COMMON_PLATFORMS, n=1, cutoff=0.8)
        remedy = f"did you mean {meant[0]}?" if meant else "check its name against a receipt's `platform`"
        yield f"no turn has come from the platform {name!r} in {config}; {remedy}"
