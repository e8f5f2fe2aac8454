"""`doctor`: checks the installation, and gives the remedy for each fault."""

import argparse
import os
import sys

from ...execution.installed.dependencies import missing_dependencies
from ...execution.installed.installation import hermes_version
from ...execution.storage.home import hermes_home
from ..doctor.checks import Check, check_installation
from ..doctor.live import count_checks, prove_live
from ..doctor.status import gather
from ..terminal.output import add_json_option, print_json
from ..terminal.progress import progress_bar
from ..terminal.tables import table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--live",
        action="store_true",
        help="also try the promises and each feature that is on, in a scratch home against a stand-in model",
    )
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    status = gather(hermes_home(), os.getcwd(), thorough=True)
    checks = check_installation(hermes_home(), status)
    if options.live:
        checks += _live(status.flags_on)
    sound = all(check.result != "fault" for check in checks)
    if options.json:
        print_json({"ok": sound, "checks": [check._asdict() for check in checks]})
    else:
        print(table((check.result.upper(), check.name, check.detail) for check in checks))
    return 0 if sound else 1


def _live(flags: set[str]) -> list[Check]:
    if missing_dependencies() or hermes_version() is None:
        return [Check("live", "fault", "not run: it needs Hermes and the dependencies; mend the faults above")]
    print("Running Hermes several times in a scratch home. This takes a minute or two.", file=sys.stderr)
    checks = []
    with progress_bar() as show:
        for check in prove_live(flags):
            checks.append(check)
            show(min(len(checks) / count_checks(flags), 1), f"{check.name}: {check.result}")
    return checks
