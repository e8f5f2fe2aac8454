"""Turns a text into its vector. Import it before the process is confined, and load the model after."""

import os
from collections.abc import Callable

# Each would start threads, which the kernel's confinement does not reach. The runtime's would report to its maker.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from .files import GRAPH, PIECES, TOKENIZER, Manifest

MAX_TOKENS = 128
Vector = NDArray[np.float32]
"""Of length one."""

if os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) > 1:
    raise ImportError("a library started a thread, which could not be confined")


class Encoder:
    def __init__(self, folder: str) -> None:
        if not (manifest := Manifest.load(folder)):
            raise FileNotFoundError(f"no model is prepared in {folder}")
        self.manifest = manifest
        self._tokens = _tokenizer(folder, manifest)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(f"{folder}/{GRAPH}", options, ["CPUExecutionProvider"])
        self._inputs = [taken.name for taken in self._session.get_inputs()]

    def __call__(self, text: str) -> Vector:
        """Embeds one text. In a batch, rounding to eight bits would make its vector depend on its neighbours."""
        ids = np.array([self._tokens(text.encode(errors="replace").decode())], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = np.atleast_2d(self._session.run(None, {name: given[name] for name in self._inputs})[0][0])
        pooled = states[0] if self.manifest.pools_first_token else states.mean(axis=0)
        return np.asarray(pooled / max(np.linalg.norm(pooled), 1e-12), np.float32)


def _tokenizer(folder: str, manifest: Manifest) -> Callable[[str], list[int]]:
    if manifest.edges:
        pieces, (first, last) = SentencePieceProcessor(model_file=f"{folder}/{PIECES}"), manifest.edges
        return lambda text: [first, *pieces.encode(text)[: MAX_TOKENS - 2], last]
    tokenizer = Tokenizer.from_file(f"{folder}/{TOKENIZER}")
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return lambda text: list(tokenizer.encode(text).ids)
