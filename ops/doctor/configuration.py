"""The part of `status` that comes from Hermes's config, the layer's settings, its authority and the kernel."""

import os
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from ...execution.authority.state import current
from ...execution.host import Host
from ...execution.installed.config_file import is_enabled, read_config
from ...execution.installed.host import install_trees
from ...execution.receipts.receipt import RecordedTurn
from ...execution.sandbox.confine import available_confinement
from ...execution.storage.home import data_folder
from ...execution.storage.toml_files import load_settings
from ...execution.turn.roots import build_scope
from ...planner.errors import PlannerError
from ...policy.authority.scope import Scope
from .habits import habits_status
from .skills import skills_status
from .status import KernelSupport, Status

_COMMON_PLATFORMS = ("cli", "tui", "cron", "telegram", "discord", "slack", "whatsapp", "signal", "matrix", "email")


def scope_from(cwd: str, home: Path) -> Scope:
    settings = load_settings(data_folder(home))
    return build_scope(os.path.realpath(cwd), home, settings, Host(cwd=cwd, install_trees=install_trees()))


def add_configuration(status: Status, home: Path, cwd: str, turns: Sequence[RecordedTurn] | None) -> None:
    """`turns` is None if the receipts cannot be read."""
    try:
        status.enabled = is_enabled(read_config(home))
    except PlannerError as error:
        status.add_faults("plugin", [str(error)])
    status.parts["skills"] = skills_status(home, cwd)
    kernel, config = available_confinement(), data_folder(home) / "config.toml"
    status.confinement = KernelSupport(confined=not kernel.problem, **kernel._asdict())
    try:
        settings, scope = load_settings(config.parent), scope_from(cwd, home)
    except (PlannerError, OSError) as error:
        status.add_faults("config", [str(error)])
        return
    status.roots, status.platforms = list(scope.roots), list(settings.platforms)
    status.deadline_ms, status.receipt_detail_mb = settings.deadline_ms, settings.receipt_detail_mb
    reads_run = not kernel.problem or settings.allow_unconfined_reads
    if turns is None:  # Authority is read from them too, and would wait for a locked file again.
        status.add_faults("authority", ["no read runs until the receipts can be read"])
    else:
        authority = current(config.parent)
        status.rungs = {name: rung if reads_run else "shadow" for name, rung in sorted(authority.rungs.items())}
        status.paused = authority.paused
        status.add_faults("authority" if authority.problem else "pause", [authority.halt])
        status.add_faults("demotions", authority.demotion_notices())
        status.add_faults("platforms", _platform_problems(settings.platforms, turns, config))
        status.parts["habits"] = habits_status(home, turns)
    status.add_faults("confinement", _confinement_problems(kernel.problem, reads_run, config))
    status.add_faults("roots", _unused_roots(settings.roots, scope))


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


def _platform_problems(configured: Sequence[str], turns: Sequence[RecordedTurn], config: Path) -> Iterator[str]:
    seen = {turn.platform for turn in turns if "READ" in turn.flags} - {"subagent", "curator", "webhook", "cron"}
    if unbriefed := sorted(seen - set(configured)):
        wanted = ", ".join(f'"{name}"' for name in (*configured, *unbriefed))
        yield f"turns from {', '.join(unbriefed)} go unbriefed; to brief them, put in {config}: platforms = [{wanted}]"
    for name in sorted(set(configured) - seen - set(_COMMON_PLATFORMS)):
        meant = get_close_matches(name, _COMMON_PLATFORMS, n=1, cutoff=0.8)
        remedy = f"did you mean {meant[0]}?" if meant else "check its name against a receipt's `platform`"
        yield f"no turn has come from the platform {name!r} in {config}; {remedy}"
