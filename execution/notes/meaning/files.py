"""Where the model and the vectors lie, and what is on record about them. Standard library only."""

import json
import os
from dataclasses import dataclass
from typing import Self

from ..vault import Vault

VERSION = 1
"""Raise it when a prepared model's files change their form."""
VECTORS_VERSION = 1
"""Raise it also when a note would be cut into chunks differently."""
GRAPH, PIECES, TOKENIZER, MANIFEST = "model.onnx", "pieces.model", "tokenizer.json", "model.json"
VECTORS, LAST_RUN = "vectors.db", "last-run.json"


def model_folder(vault: Vault) -> str:
    return f"{vault.index_folder}/model"


def vectors_folder(vault: Vault) -> str:
    return f"{vault.index_folder}/vectors"


def stamp_of(file: str) -> str:
    """Changes whenever anything writes the file."""
    try:
        status = os.stat(file)
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@dataclass(frozen=True)
class Manifest:
    """A prepared model. Notes are found by meaning for as long as there is one."""

    name: str
    digest: str
    """Of its files. Vectors that another model made are not compared with its own."""
    pools_first_token: bool
    edges: list[int]
    """The tokens that open and close a text, where `PIECES` is its tokenizer."""
    unrelated: float = 0
    """The usual cosine of two texts that have nothing in common, which differs widely between models."""
    own_life: list[float] | None = None
    """Weights, and last a bias, that tell a question about the user's life from a general one."""

    @classmethod
    def load(cls, folder: str) -> Self | None:
        try:
            with open(f"{folder}/{MANIFEST}", "rb") as file:
                fields = {**json.load(file)}
            return cls(**fields) if fields.pop("version") == VERSION else None
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def save(self, folder: str) -> None:
        with open(f"{folder}/{MANIFEST}", "w", encoding="utf-8") as file:
            json.dump({"version": VERSION, **vars(self)}, file)


@dataclass(frozen=True)
class LastEmbedding:
    """What the last run over the notes left on record."""

    state: str
    """The `state_of` the index and the model when it began, and of the vectors when it ended."""
    time: float
    notes: int = 0
    error: str | None = None

    @classmethod
    def load(cls, vault: Vault) -> Self | None:
        try:
            with open(f"{vectors_folder(vault)}/{LAST_RUN}", "rb") as file:
                return cls(**json.load(file))
        except (OSError, ValueError, TypeError):
            return None


def state_of(vault: Vault, model: Manifest, index_stamp: str) -> str:
    return f"{VECTORS_VERSION} {model.digest} {index_stamp} {stamp_of(f'{vectors_folder(vault)}/{VECTORS}')}"
