"""From the operator's settings to a vault."""

import os
from pathlib import Path

from ...planner.errors import PlannerError
from ...policy.authority.scope import is_within
from ...policy.settings.notes import BrainSettings
from ..storage.home import data_folder
from .exclusions import patterns_of
from .vault import Vault, exclusions


def locate(home: Path, settings: BrainSettings) -> Vault:
    """Opens no note. Raises `PlannerError` where there is no usable vault."""
    if settings.url and not settings.vault:
        raise PlannerError(f"the vault is behind {settings.url}; run this command on that host")
    if not settings.vault:
        raise PlannerError(f"no vault is configured; set `vault` under [brain] in {data_folder(home) / 'config.toml'}")
    root = os.path.realpath(os.path.expanduser(settings.vault))
    if not os.path.isdir(root):
        raise PlannerError(f"the vault {root} is not a folder; mount it, or correct `vault` under [brain]")
    if any(is_within(os.path.realpath(held), root) for held in (home, os.path.expanduser("~"))):
        raise PlannerError(f"the vault {root} holds a whole home folder; name the folder of the notes alone")
    try:
        exclusions(patterns := patterns_of(settings.exclude, root))
    except ValueError as error:
        raise PlannerError(f"{error} (`exclude` under [brain])") from error
    return Vault(root, index_folder(home), patterns)


def index_folder(home: Path) -> str:
    """A folder of its own, because the indexer may write all that is in it."""
    return os.path.realpath(data_folder(home) / "notes")
