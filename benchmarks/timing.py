"""A stopwatch."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple


def timed(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    """On a busy machine this is the steadier figure."""
    peak_mb: int
    output: bytes

    @property
    def times(self) -> dict[str, float]:
        return {"seconds": self.seconds, "cpu_seconds": self.cpu_seconds}


def run_command(home: str | Path, *arguments: str, times: int = 1, **options: Any) -> Run:
    """The real command, from the start of its process. Of several runs, the middle one."""
    return sorted(_run_once(home, arguments, **options) for _ in range(times))[times // 2]


def _run_once(
    home: str | Path,
    arguments: Sequence[str],
    env: Mapping[str, str] = os.environ,
    cwd: Path | None = None,
    may_fail: bool = False,
) -> Run:
    """With `may_fail`, a check that finds a problem, such as a broken job, is timed like any other."""
    started, command = time.perf_counter(), [sys.executable, "-m", "hermes_planner", *arguments]
    with subprocess.Popen(command, env={**env, "HERMES_HOME": str(home)}, cwd=cwd, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, int(may_fail)):
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    peak_mb = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return Run(round(time.perf_counter() - started, 3), round(usage.ru_utime + usage.ru_stime, 3), peak_mb, output)


def spread(seconds: list[float]) -> dict[str, Any]:
    return {
        "median_ms": round(statistics.median(seconds) * 1000, 3),
        "p99_ms": round(statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1000, 3),
    }
