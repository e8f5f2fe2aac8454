"""Switches the search by meaning on and off. It imports nothing of the `semantic` extra itself."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....planner.errors import PlannerError
from ... import processes
from ...installed.installation import install_command, is_installed
from ...launch import bare_command, bare_environment
from ...storage.home import make_private
from ...storage.locking import locked
from ..vault import Vault
from .files import MANIFEST, Manifest

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# As in pyproject.toml, which a plugin that was installed from git cannot ask pip for. A test holds them equal.
REQUIREMENTS = (
    "huggingface-hub>=0.30,<3",
    "numpy>=1.26,<3",
    "onnx>=1.17,<2",
    "onnxruntime>=1.20,<2",
    "safetensors>=0.4,<1",
    "sentencepiece>=0.2,<0.3",
    "tokenizers>=0.20,<1",
)


def _prepare(vault: Vault, name: str) -> None:
    """Prepares a model from a folder, or else from the hub. The one in use stays until the new one has run."""
    if os.path.isdir(os.path.expanduser(name)):
        name = os.path.realpath(os.path.expanduser(name))
    elif not _HUB_NAME.fullmatch(name):
        raise PlannerError(f"{name} is not a folder; give --model a folder, or a name on the hub as OWNER/MODEL")
    draft = f"{vault.model_folder}.new"
    with locked(Path(f"{vault.model_folder}.lock")):
        shutil.rmtree(draft, ignore_errors=True)
        try:
            make_private(Path(draft))
            # The hub's client needs the operator's proxy, mirror and cache.
            _run("download", {"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ}, name=name, draft=draft)
            measured, manifest = _run("calibration", bare_environment(), draft=draft), Manifest.load(draft)
            assert manifest
            replace(manifest, digest=_digest(draft), **measured).save(draft)
            make_private(Path(vault.vectors_folder))
            shutil.rmtree(vault.model_folder, ignore_errors=True)
            os.rename(draft, vault.model_folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def switch_on(vault: Vault, name: str | None, tell: Callable[[str], object]) -> None:
    """Prepares the named model, or else keeps the one in use if its files are sound. Raises `PlannerError`."""
    if missing := missing_extra():
        raise PlannerError(missing)
    model = Manifest.load(vault.model_folder)
    if name is not None or not model or _digest(vault.model_folder) != model.digest:
        name = name if name is not None else model.name if model else DEFAULT_MODEL
        tell(f"Preparing {name}" + ", a download of 480 MB the first time" * (name == DEFAULT_MODEL))
        _prepare(vault, name)


def switch_off(vault: Vault) -> None:
    """Deletes the model and the vectors."""
    for folder in filter(os.path.isdir, (vault.model_folder, vault.vectors_folder)):
        shutil.rmtree(folder)


def _digest(folder: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(set(os.listdir(folder)) - {MANIFEST}):
        with open(f"{folder}/{name}", "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _run(module: str, environment: dict[str, str], **arguments: Any) -> dict[str, Any]:
    """Runs a part of the preparation in a process of its own, since this one may be Hermes."""
    command = bare_command(f"hermes_planner.execution.notes.meaning.{module}:main", **arguments)
    if (done := processes.run(command, env=environment)).status:
        raise PlannerError(
            f"the model's {module} stopped ({done.cause}); check the free memory and the `semantic` extra"
        )
    answer = json.loads(done.stdout.splitlines()[-1])
    if "error" in answer:
        raise PlannerError(answer["error"])
    return dict(answer["result"])


def missing_extra() -> str | None:
    """One line with the command that installs what is missing, or None."""
    missing = [requirement for requirement in REQUIREMENTS if not is_installed(requirement)]
    return f"the `semantic` extra is not installed; run: {install_command(*missing)}" if missing else None
