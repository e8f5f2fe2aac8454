"""`share --apply` and `unshare --apply`. Their order of steps never leaves Hermes pointing at nothing."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...execution.receipts.entry import ReceiptEntry, new_receipt_id
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...execution.storage.locking import exclusively
from ...planner.errors import Refusal
from . import config_edit, health, service, starter
from .catalog import catalog_folder
from .config_file import ConfigFile
from .probe import failures
from .selection import Selection
from .state import RunningProxy, ShareSettings

_OWNER_ONLY = 0o700


@dataclass
class SharingResult:
    backup: str | None = None
    proxy_started: bool = False
    proxy_stopped: bool = False


def share(config: ConfigFile, settings: ShareSettings, selection: Selection) -> SharingResult:
    """Servers that fail through the proxy are moved to `selection.left_out`."""
    home = config.home
    with _governed(config, "share", list(selection.launches)) as (changes, details):
        if not config.shared:
            settings = replace(settings, config_mode=config.mode)
        try:
            if selection.launches:
                changes.proxy_started = _ensure_proxy(home, settings)
                # One that is in use may hold a lock or a port, and would fail a second start.
                in_use = [] if changes.proxy_started else config.shared
                new = {name: config.servers[name] for name in selection.launches if name not in in_use}
                failed = failures(settings, new)
                selection.leave_out({name: f"it failed through the proxy: {why}" for name, why in failed.items()})
            config = ConfigFile(home)  # Trying the servers takes a while, and Hermes also writes this file.
            text = selection.edit(config, settings)
            settings.save(home)
            if selection.launches:
                starter.install(home)
            if text != config.text:
                mode = config.mode & _OWNER_ONLY if selection.launches else _restored_mode(config, settings)
                changes.backup = str(config.replace(text, mode))
        finally:
            if not ConfigFile(home).shared:
                changes.proxy_stopped = _clear_up(home)
        details |= {"shared": list(selection.launches), "left_out": selection.left_out}
    return changes


def unshare(config: ConfigFile) -> SharingResult:
    home, text = config.home, starter.disabled(config_edit.unshare(config.text))
    with _governed(config, "unshare", config.shared) as (changes, _):
        settings = ShareSettings.load(home)
        if text != config.text:
            changes.backup = str(config.replace(text, _restored_mode(config, settings)))
        changes.proxy_stopped = _clear_up(home)
        if settings:
            replace(settings, excluded=[], named=[], config_mode=None).save(home)
    return changes


@contextmanager
def _governed(config: ConfigFile, verb: str, servers: list[str]) -> Iterator[tuple[SharingResult, dict[str, Any]]]:
    """One such command at a time, and none without its receipt."""
    config.require_writable()
    folder = data_folder(config.home)
    with exclusively(folder / "share.lock", "another `mcp share` or `mcp unshare` is at work; wait for it"):
        opening = ReceiptEntry.opening(
            new_receipt_id(),
            actor="operator",
            capability=f"mcp_{verb}",
            asked=f"mcp {verb} --apply",
            rung=None,
            evidence=[{"source": str(config.path), "servers": servers}],
            decision="allow",
            reason="the operator's own command",
            dry_run=False,
        )
        changes = SharingResult()
        with ReceiptStore(folder).around(opening, "done") as details:
            try:
                yield changes, details
            finally:
                details |= vars(changes)


def _ensure_proxy(home: Path, settings: ShareSettings) -> bool:
    """Whether it had to be started."""
    running = RunningProxy.load(home)
    if running and running.is_outdated and not running.started_by_share:
        raise Refusal(f"the MCP proxy (pid {running.pid}) runs an earlier release; restart its service")
    if (
        running
        and not running.is_outdated
        and running.port == settings.port
        and health.ask(settings, seconds=20) is not None
    ):
        return False
    if running and not running.started_by_share:
        raise Refusal(f"the MCP proxy (pid {running.pid}) does not answer on port {settings.port}; stop its service")
    if running and running.port != settings.port:
        service.require_free(settings.port)
    _stop_if_ours(home)
    service.start(home, settings)
    return True


def _clear_up(home: Path) -> bool:
    """Once nothing is shared. Whether a proxy was stopped."""
    starter.remove(home)
    stopped = _stop_if_ours(home)
    shutil.rmtree(catalog_folder(home), ignore_errors=True)
    return stopped


def _stop_if_ours(home: Path) -> bool:
    running = RunningProxy.load(home)
    if running is None or not running.started_by_share:
        return False
    service.stop(home, running)
    return True


def _restored_mode(config: ConfigFile, settings: ShareSettings | None) -> int:
    """The mode from before the sharing, unless someone has set another since."""
    before = settings.config_mode if settings else None
    return before if before is not None and config.mode == before & _OWNER_ONLY else config.mode
