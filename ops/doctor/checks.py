"""What can be told about an installation without starting Hermes."""

import os
import re
import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from ...execution.installed.dependencies import missing_dependencies
from ...execution.installed.installation import enablement_problem, hermes_version
from ...execution.receipts.store import ReceiptStore, StoreError
from ...execution.storage.home import data_folder
from ...execution.storage.sqlite_file import OLDEST_SQLITE
from ...policy.settings.flags import PREFIX
from ..version import OLDEST_HERMES
from .status import Status, gather

MAX_FILES_CHECKED = 5_000
# The operator may well mean these.
_CHOICES = {"platforms", "pause"}


class Check(NamedTuple):
    name: str
    result: Literal["ok", "note", "fault"]
    detail: str
    """For a fault, the cause and then the remedy."""


def check_installation(home: Path, status: Status | None = None) -> list[Check]:
    status = status or gather(home, os.getcwd())
    faults = [
        Check(topic, "note" if topic in _CHOICES else "fault", problem)
        for topic, problems in status.faults.items()
        for problem in problems
    ]
    findings = [*_plugin(home), _flags(status), *_reading(status, home), _sqlite()]
    if home.is_dir():
        findings += [_ownership(home)] if "receipts" in status.faults else [_ownership(home), _receipts(home)]
    findings += [
        Check(name, "note" if getattr(part, "off", None) else "ok", part.summary)
        for name, part in status.parts.items()
        if name != "receipts"
    ]
    faulty = {fault.name for fault in faults}
    return [*(check for check in findings if check.name not in faulty), *faults]


def _plugin(home: Path) -> Iterator[Check]:
    if not missing_dependencies():
        yield Check("dependencies", "ok", "all installed")
    version = hermes_version()
    if version is None:
        yield Check("plugin", "fault", "this Python has no Hermes; install hermes-planner into Hermes's environment")
    elif _numbers(version) < _numbers(OLDEST_HERMES):
        yield Check("plugin", "fault", f"Hermes {version} is too old; upgrade it to {OLDEST_HERMES} or later")
    elif problem := enablement_problem(home):
        yield Check("plugin", "fault", problem)
    else:
        yield Check("plugin", "ok", f"enabled in Hermes {version}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _flags(status: Status) -> Check:
    here = ", ".join(status.shell_flags) or "WRITE=all" * status.gates_all
    live = ", ".join(status.live.flags) if status.live else ""
    if here or live:
        seen = f".env or this shell: {here or 'none'}; the newest live turn: {live or 'none on record'}"
        return Check("flags", "ok", seen)
    remedy = f"to start, put {PREFIX}SHADOW=1 in {status.home}/.env"
    return Check("flags", "note", f"none seen, so the layer is off; {remedy}")


def _reading(status: Status, home: Path) -> Iterator[Check]:
    if not (kernel := status.confinement):
        return
    abi = kernel.landlock_abi
    no_landlock = "not offered; it needs Linux 5.13 or later with landlock in the host's lsm= boot option"
    yield Check("landlock", "ok" if abi else "fault", f"ABI {abi}" if abi else kernel.cause or no_landlock)
    no_seccomp = kernel.cause or "this kernel offers no seccomp filters"
    yield Check("libseccomp", "ok" if kernel.seccomp else "fault", "loads" if kernel.seccomp else no_seccomp)
    if status.roots:
        yield Check("roots", "ok", f"{len(status.roots)} from this directory, such as {status.roots[0]}")
        if kernel.confined:
            yield _confined_read(home)
    elif status.roots is not None:
        remedy = f"work in a project's folder, create {home}/workspace, or set roots in config.toml"
        yield Check("roots", "note", f"nothing is readable from this directory; {remedy}")


def _confined_read(home: Path) -> Check:
    from .confined_read import refused_reads  # It needs the dependencies, which `doctor` may have to report missing.

    if refused := refused_reads(home):
        remedy = "Landlock may not work on that file system, as on Docker Desktop's bind mounts; use a volume"
        return Check("confined read", "fault", f"a confined worker cannot read {'; '.join(refused[:3])}; {remedy}")
    return Check("confined read", "ok", "a confined worker read in each root")


def _sqlite() -> Check:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        return Check("sqlite", "fault", f"SQLite {sqlite3.sqlite_version} is older than {oldest}; use a newer Python")
    return Check("sqlite", "ok", sqlite3.sqlite_version)


def _ownership(home: Path) -> Check:
    folder, owner = data_folder(home), home.stat()
    for path in (folder.parent, folder, *islice(folder.rglob("*"), MAX_FILES_CHECKED)):
        if os.path.exists(path) and path.stat().st_uid != owner.st_uid:
            remedy = f"as root, run: chown -R {owner.st_uid}:{owner.st_gid} {folder.parent}"
            return Check("ownership", "fault", f"{path} is not the home's owner's; {remedy}")
    nearest = next(path for path in (folder, folder.parent, home) if os.path.exists(path))
    if not os.access(nearest, os.W_OK):
        return Check("ownership", "fault", f"{nearest} is not writable; run as its owner, or mend its mode")
    return Check("ownership", "ok", f"the layer's files belong to uid {owner.st_uid}, as the home does")


def _receipts(home: Path) -> Check:
    try:
        chain = ReceiptStore(data_folder(home)).verify()
    except (StoreError, OSError) as error:
        return Check("receipts", "fault", str(error))
    if chain.problem:
        return Check("receipts", "fault", f"row {chain.row} {chain.problem}; move receipts.db away to start anew")
    return Check("receipts", "ok", f"the chain is sound: {chain.entries} entries")
