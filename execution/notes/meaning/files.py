"""The files of a prepared model and of the vectors. Standard library only."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ....planner.errors import PlannerError
from ...storage.state_files import load_record, save_record
from ..vault import Vault, stamp_of

VECTORS_VERSION = 1
"""Raise it when the vectors change their form, or a note would be cut into chunks differently."""
GRAPH, PIECES, TOKENIZER, MANIFEST = "model.onnx", "pieces.model", "tokenizer.json", "model.json"
VECTORS = "vectors.db"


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
        """One that cannot be read counts as no model."""
        with suppress(PlannerError):
            return load_record(Path(folder, MANIFEST), cls, "")
        return None

    def save(self, folder: str) -> None:
        save_record(Path(folder, MANIFEST), self)


def vectors_state(vault: Vault, index_stamp: str, model: Manifest) -> str:
    """A stamp of the model, the index and the vectors. The vectors are up to date while it stays the same."""
    return f"{VECTORS_VERSION} {model.digest} {index_stamp} {stamp_of(f'{vault.vectors_folder}/{VECTORS}')}"


def cause_of(error: Exception) -> str:
    """One short line for an error of the model's libraries."""
    return f"{type(error).__name__}: {error}".strip().partition("\n")[0][:200]
