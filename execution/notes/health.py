"""The notes' part of `status` and `doctor`. It opens no note and no connection."""

import time
from pathlib import Path

from ...planner.errors import PlannerError
from ..health import Health
from ..storage.home import data_folder
from ..storage.toml_files import ConfigError, load_settings


def report(home: Path) -> Health:
    try:
        settings = load_settings(data_folder(home)).brain
        if not (settings.vault or settings.url):
            return Health("no vault configured")
        # Only with a vault are these worth their time at start-up.
        from .api.remote import load_token
        from .location import locate
        from .meaning.files import Manifest
        from .meaning.preparing import missing_extra
        from .vault import LastRun

        if settings.url:
            load_token(home, "read")
            return Health(f"read through {settings.url}")
        vault = locate(home, settings)
    except ConfigError:
        return Health("unknown until config.toml is corrected")
    except PlannerError as error:
        return Health("cannot be read", [str(error)])
    last, embedded = LastRun.load(vault), LastRun.load(vault, vault.vectors_folder)
    if last and last.error:
        return Health(f"{vault.root}, indexing failed", [last.error])
    if not Path(vault.index_file).exists():
        return Health(f"{vault.root}, not indexed yet (`brain index` does it now)")
    if not last:  # An earlier release left it, or the vault has moved.
        return Health(f"{vault.root}, its index is rebuilt when it is next used (`brain index` does it now)")
    checked = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(last.time))
    skipped = f", {last.skipped:,} skipped (`brain index` names them)" if last.skipped else ""
    summary = f"{vault.root}, {last.notes:,} notes as of {checked}{skipped}"
    if not Manifest.load(vault.model_folder):
        return Health(summary)
    if missing := missing_extra():
        return Health(f"{summary}, by words alone", [missing])
    if embedded and embedded.error:
        return Health(f"{summary}, embedding failed", [embedded.error])
    return Health(f"{summary}, {embedded.notes if embedded else 0:,} also by meaning")
