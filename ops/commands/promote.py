"""`promote`: one rung up, on evidence."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from ...execution.authority.governed import Grounds
from ...execution.authority.records import Promotion
from ...execution.promotion import ladder
from ...execution.storage.home import hermes_home, require_folder
from ...planner.errors import PlannerError
from ...planner.guesses import GUESSES
from ..terminal.person import operator
from ..terminal.quantities import parse_duration
from .authority_options import add_options, announce


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capability", metavar="CAPABILITY", help="as `report` names it, such as session_search")
    parser.add_argument("--force", action="store_true", help="waive the track record, not `eval`; needs --reason")
    add_options(parser)
    parser.add_argument("--path", action="append", default=[], metavar="PATH", help="where a write may run unasked")
    parser.add_argument("--for", dest="lifetime", metavar="TIME", help="how long it may (default: 7d; at most 30d)")


def run(options: argparse.Namespace) -> int:
    if options.force and not options.reason:
        raise PlannerError("--force needs --reason, which goes on record")
    home = require_folder(hermes_home())
    asked = Promotion(
        capability=options.capability,
        actor=operator(),
        reason=options.reason,
        force=options.force,
        paths=options.path,
        lifetime_s=parse_duration(options.lifetime) if options.lifetime else None,
        history=_history(home, options.capability) if options.capability in GUESSES else None,
    )
    return announce(ladder.promote(home, asked, _run_suite), options)


def _history(home: Path, guess: str) -> Grounds | None:
    from ...evals.replay.promotions import paying_promotions
    from ...execution.installed.host import operator_host

    with suppress(PlannerError):  # Without a history, the track record decides.
        for offer in paying_promotions(home, operator_host()):
            if offer.capability == guess:
                return {"source": "history", **offer.model_dump(exclude={"capability", "example"})}
    return None


def _run_suite() -> Grounds:
    from ...evals.golden.suite import SHIPPED, run_suite
    from ...execution.sandbox.confine import available_confinement

    if sys.stderr.isatty():
        print("Running the golden cases first. That takes a few seconds.", file=sys.stderr)
    # The cases read only their own scratch files, so a kernel that cannot confine them need not stop a promotion.
    confined = not available_confinement().problem
    report = run_suite(suite=SHIPPED, unconfined=not confined)
    return {"source": "golden suite", "passed": report.passed, "cases": len(report.results), "confined": confined}
