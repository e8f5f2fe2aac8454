"""Runs the benchmarks one after another, each in a process of its own: python -m hermes_planner.evals.benchmarks"""

import argparse
import json
import os
import platform
import subprocess
import sys

SPEED = ("turn", "graph", "whole_turn", "write_gate", "gate", "replay", "report", "reaper_scan", "proxy", "brain")
RELIABILITY = ("soak", "store_stress", "linearity")

parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description="Prints one JSON object.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(SPEED + RELIABILITY)}")
results: dict[str, object] = {
    "machine": f"{os.cpu_count()} cores, {platform.machine()}, Python {sys.version.split()[0]}"
}
failed = False
for name in parser.parse_args().names or SPEED + RELIABILITY:
    print(f"Measuring {name}", file=sys.stderr)
    run = subprocess.run([sys.executable, "-m", f"{__package__}.{name}"], stdout=subprocess.PIPE)
    results[name] = {"failed": run.returncode} if run.returncode else json.loads(run.stdout)
    failed |= run.returncode != 0
print(json.dumps(results, indent=2))
sys.exit(failed)
