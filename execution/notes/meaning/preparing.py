"""Switches the search by meaning on and off. Only `brain index` calls it."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from ....planner.errors import PlannerError
from ...launch import bare_command, bare_environment
from ...storage.home import make_private
from ..vault import Vault
from .extra import missing_extra
from .files import MANIFEST, Manifest, model_folder, vectors_folder

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def prepare(vault: Vault, name: str) -> None:
    """From a folder, or else from the hub. The model in use stays until the new one has run. Raises `PlannerError`."""
    if missing := missing_extra():
        raise PlannerError(missing)
    if is_folder := os.path.isdir(os.path.expanduser(name)):
        name = os.path.realpath(os.path.expanduser(name))
    elif not _HUB_NAME.fullmatch(name):
        raise PlannerError(f"{name} is not a folder; give --model a folder, or a name on the hub as OWNER/MODEL")
    make_private(Path(vault.index_folder))
    draft = f"{model_folder(vault)}.new"
    with FileLock(f"{model_folder(vault)}.lock"):
        shutil.rmtree(draft, ignore_errors=True)
        try:
            make_private(Path(draft))
            # The hub's client needs the operator's proxy, mirror and cache.
            _run(
                "download", {"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ}, name=name, is_folder=is_folder, draft=draft
            )
            measured, manifest = _run("calibration", bare_environment(), draft=draft), Manifest.load(draft)
            assert manifest
            replace(manifest, digest=_digest(draft), **measured).save(draft)
            make_private(Path(vectors_folder(vault)))
            shutil.rmtree(model_folder(vault), ignore_errors=True)
            os.rename(draft, model_folder(vault))
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def is_sound(vault: Vault, model: Manifest) -> bool:
    """Whether the model's files are as they were prepared, and what runs them is installed."""
    return not missing_extra() and _digest(model_folder(vault)) == model.digest


def remove(vault: Vault) -> None:
    for folder in filter(os.path.isdir, (model_folder(vault), vectors_folder(vault))):
        shutil.rmtree(folder)


def _digest(folder: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(set(os.listdir(folder)) - {MANIFEST}):
        with open(f"{folder}/{name}", "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _run(module: str, environment: dict[str, str], **arguments: Any) -> dict[str, Any]:
    """In a process of its own, since this one may be Hermes."""
    command = bare_command(f"hermes_planner.execution.notes.meaning.{module}:main", **arguments)
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if done.returncode:
        cause = "".join(done.stderr.strip().splitlines()[-1:]) or f"status {done.returncode}"
        raise PlannerError(f"the model's {module} stopped ({cause}); check the free memory and the `semantic` extra")
    answer = json.loads(done.stdout.splitlines()[-1])
    if "error" in answer:
        raise PlannerError(answer["error"])
    return dict(answer["result"])
