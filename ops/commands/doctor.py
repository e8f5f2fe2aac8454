"""`doctor`: checks the installation, and gives the remedy for each fault."""

import argparse
import os
import sys

from ...execution.health import Health
from ...execution.installed.installation import hermes_version
from ...execution.storage.home import hermes_home
from ..doctor.status import gather
from ..terminal.output import print_json, table


def configure(parser: argparse.ArgumentParser) -> None:
    live = "also try the promises and each feature that is on, in a scratch home against a stand-in model"
    parser.add_argument("--live", action="store_true", help=live)


def run(options: argparse.Namespace) -> int:
    status = gather(hermes_home(), os.getcwd(), thorough=True)
    if options.live and ("dependencies" in status.parts or hermes_version() is None):
        status.parts["live"] = Health("", ["not run: it needs Hermes and the dependencies; mend the faults above"])
    elif options.live:
        from ..doctor.live import prove_live

        print("Running Hermes several times in a scratch home. This takes a minute or two.", file=sys.stderr)
        for name, health in prove_live(status.flags_on):
            print(f"  tried: {name}", file=sys.stderr)
            status.parts[f"live: {name}"] = health
    checks = [
        {"result": "note" if part.is_a_choice else "fault" if part.problems else "ok", "name": name, "detail": detail}
        for name, part in status.parts.items()
        for detail in part.problems or [part.summary]
    ]
    is_sound = all(check["result"] != "fault" for check in checks)
    if options.json:
        print_json({"ok": is_sound, "checks": checks})
    else:
        print(table((check["result"].upper(), check["name"], check["detail"]) for check in checks))
    return 0 if is_sound else 1
