"""Runs the benchmarks, each in a process of its own, and prints one JSON object. Exits 1 if a target is missed."""

import argparse
import json
import os
import platform
import subprocess
import sys
from typing import Any

from .targets import judged

SPEED = """
    turn reads topics jobs graph whole_turn write_gate approval golden_suite replay report reflection reaper_scan
    proxy brain semantic commands
"""
RELIABILITY = "installs store_stress linearity soak"
NAMES = f"{SPEED} {RELIABILITY}".split()


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is named {min(unknown)}; choose from {', '.join(NAMES)}")
    results: dict[str, Any] = {}
    targets: list[dict[str, Any]] = []
    failed = []
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        run = subprocess.run([sys.executable, "-m", f"{__package__}.{name}"], capture_output=True)
        if run.returncode:
            sys.stderr.buffer.write(run.stderr)
            failed.append(name)
        else:
            results[name] = json.loads(run.stdout)
            for target in judged(name, results[name]):
                targets.append(target)
                line = "{what}: {measured:g} (at most {at_most:g})".format(**target)
                print(f"  {'met' if target['met'] else 'MISSED':6}  {line}", file=sys.stderr)
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(json.dumps({"machine": machine, **results, "targets": targets, "failed": failed}, indent=2))
    for name in failed:
        print(f"FAILED  {name}", file=sys.stderr)
    return int(bool(failed) or not all(target["met"] for target in targets))


if __name__ == "__main__":
    sys.exit(main())
