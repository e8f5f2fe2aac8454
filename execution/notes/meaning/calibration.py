"""The process that first runs a new model, confined as the worker will be, and measures how its vectors behave."""

import json

from ...sandbox import confine
from .encoder import Encoder
from .examples import GENERAL, OWN_LIFE

import numpy as np  # isort: skip  (after `encoder`, which keeps it to one thread)

_RIDGE = 0.5


def main(draft: str) -> None:
    """Prints an `error`, or a `result` with the manifest's measured fields."""
    confine.prepare()([draft], False)
    try:
        encoder = Encoder(draft)
        vectors = np.array([encoder(text) for text in (*OWN_LIFE, *GENERAL)], np.float64)
    except Exception as error:  # The runtime's errors have no common class.
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
        limit = confine.MEMORY_LIMIT >> 20
        print(json.dumps({"error": f"the model does not run in {limit} MiB ({cause}); choose another with --model"}))
        return
    own = vectors[: len(OWN_LIFE)]
    unrelated = float((own @ own.T)[np.triu_indices(len(own), 1)].mean())
    # Ridge regression, towards 1 for the user's own life and -1 for the rest.
    middle = vectors.mean(axis=0)
    centred, labels = vectors - middle, np.repeat([1.0, -1.0], [len(OWN_LIFE), len(GENERAL)])
    kernel = centred @ centred.T + _RIDGE * (1 - unrelated) * np.eye(len(labels))
    weights = centred.T @ np.linalg.solve(kernel, labels - labels.mean())
    own_life = [*weights.tolist(), float(labels.mean() - middle @ weights)]
    print(json.dumps({"result": {"unrelated": unrelated, "own_life": own_life}}))
