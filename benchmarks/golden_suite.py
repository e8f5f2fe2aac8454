"""How long `eval` takes, from the start of the process."""

import json
import tempfile
from typing import Any

from .timing import run_command

RUNS = 3


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        run = run_command(home, "eval", "--json", times=RUNS)
    return {**json.loads(run.output)["shipped"]["metrics"], **run.times}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
