"""The notes' part of `status` and `doctor`. It opens no note and no connection."""

import time
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ..storage.home import data_folder
from ..storage.toml_files import ConfigError, load_settings
from .api import tokens


def report(home: Path) -> dict[str, Any]:
    try:
        settings = load_settings(data_folder(home)).brain
        if settings.url:
            tokens.load(home, "read")
            return {"summary": f"read through {settings.url}", "problems": []}
        if not settings.vault:
            return {"summary": "no vault configured", "problems": []}
        # Only with a vault are these worth their time at start-up.
        from .index.last_run import LastRun
        from .location import locate
        from .meaning.extra import missing_extra
        from .meaning.files import LastEmbedding, Manifest, model_folder

        vault = locate(home, settings)
    except ConfigError:
        return {"summary": "unknown until config.toml is corrected", "problems": []}
    except PlannerError as error:
        return {"summary": "cannot be read", "problems": [str(error)]}
    last = LastRun.load(vault)
    if last and last.error:
        return {"summary": f"{vault.root}, indexing failed", "problems": [last.error]}
    if not last or not Path(vault.index_file).exists():
        return {"summary": f"{vault.root}, not indexed yet (`brain index` does it now)", "problems": []}
    checked = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(last.time))
    skipped = f", {last.skipped:,} skipped (`brain index` names them)" if last.skipped else ""
    summary = f"{vault.root}, {last.notes:,} notes as of {checked}{skipped}"
    if not Manifest.load(model_folder(vault)):
        return {"summary": summary, "problems": []}
    embedded = LastEmbedding.load(vault)
    if missing := missing_extra():
        return {"summary": f"{summary}, by words alone", "problems": [missing]}
    if embedded and embedded.error:
        return {"summary": f"{summary}, embedding failed", "problems": [embedded.error]}
    return {"summary": f"{summary}, {embedded.notes if embedded else 0:,} also by meaning", "problems": []}
