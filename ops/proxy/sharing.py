"""`share --apply` and `unshare --apply`. The order of their work never leaves Hermes pointing at nothing.

Each gives what it did, as its receipt has it: the config's `backup`, `proxy_started` and `proxy_stopped`.
"""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...execution.receipts.entry import ReceiptEntry
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...execution.storage.locking import exclusively
from . import config_edit, health, service, starter
from .config_file import ConfigFile
from .selection import Selection
from .state import CATALOGS, TRIAL_ROUTE, ShareSettings, running_proxy

UNCHANGED: dict[str, Any] = {"backup": None, "proxy_started": False, "proxy_stopped": False}
_OWNER_ONLY = 0o700


def share(config: ConfigFile, selection: Selection) -> dict[str, Any]:
    """Shares the selected servers. Those that fail through the proxy are moved to `selection.left_out`."""
    home, settings = config.home, selection.settings
    with _governed(config, "share", list(selection.launches)) as done:
        if not config.shared:
            settings = replace(settings, config_mode=config.mode)
        try:
            if selection.launches:
                done["proxy_started"] = service.ensure_running(home, settings)
                # One that is in use may hold a lock or a port, and would fail a second start.
                new = [name for name in selection.launches if done["proxy_started"] or name not in config.shared]
                # Starting every server at once could exhaust the very machine that is short of memory.
                with ThreadPoolExecutor(3) as threads:
                    tried = {name: threads.submit(_problem_with, name, config, settings) for name in new}
                selection.leave_out({name: why for name in new if (why := tried[name].result())})
            config = ConfigFile(home)  # Trying the servers takes a while, and Hermes also writes this file.
            text = selection.edit(config)
            settings.save(home)
            if selection.launches:
                starter.install(home)
            if text != config.text:
                mode = config.mode & _OWNER_ONLY if selection.launches else _restored_mode(config, settings)
                done["backup"] = str(config.replace(text, mode))
        finally:
            if not ConfigFile(home).shared:
                done["proxy_stopped"] = _clear_up(home)
        done |= {"shared": list(selection.launches), "left_out": selection.left_out}
    return done


def unshare(config: ConfigFile) -> dict[str, Any]:
    home, text = config.home, starter.disabled(config_edit.unshare(config.text))
    with _governed(config, "unshare", config.shared) as done:
        settings = ShareSettings.load(home)
        if text != config.text:
            done["backup"] = str(config.replace(text, _restored_mode(config, settings)))
        done["proxy_stopped"] = _clear_up(home)
        if settings:
            replace(settings, excluded=[], named=[], config_mode=None).save(home)
    return done


@contextmanager
def _governed(config: ConfigFile, verb: str, servers: list[str]) -> Iterator[dict[str, Any]]:
    """Runs one such command at a time, and none without its receipt."""
    config.require_owner()
    config.require_writable()
    folder = data_folder(config.home)
    with exclusively(folder / "share.lock", "another `mcp share` or `mcp unshare` is at work; wait for it"):
        opening = ReceiptEntry.opening(
            capability=f"mcp_{verb}",
            asked=f"mcp {verb} --apply",
            evidence=[{"source": str(config.path), "servers": servers}],
            decision="allow",
            reason="the operator's own command",
        )
        with ReceiptStore(folder).around(opening, "done") as details:
            details |= UNCHANGED
            yield details


def _problem_with(name: str, config: ConfigFile, settings: ShareSettings) -> str | None:
    """Has the proxy try a server, and says why that failed, if it did."""
    patience_s = 2 * (config.servers[name].seconds("connect_timeout") or 0) + 60
    answer = health.ask(settings, TRIAL_ROUTE + quote(name, safe=""), patience_s) or {"problem": "it did not answer"}
    return f"it failed through the proxy: {answer['problem']}" if answer["problem"] else None


def _clear_up(home: Path) -> bool:
    """Removes what sharing needed, once nothing is shared. Whether a proxy was stopped."""
    starter.remove(home)
    if (running := running_proxy(home)) and running.started_by_share:
        service.stop(home, running)
    shutil.rmtree(data_folder(home) / CATALOGS, ignore_errors=True)
    return bool(running and running.started_by_share)


def _restored_mode(config: ConfigFile, settings: ShareSettings | None) -> int:
    """The mode from before the sharing, unless someone has set another since."""
    before = settings.config_mode if settings else None
    return before if before is not None and config.mode == before & _OWNER_ONLY else config.mode
