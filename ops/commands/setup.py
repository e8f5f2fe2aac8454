"""`setup`: from an installed package to a working layer, with the evidence for each change and a way back."""

import argparse
import os
import sys
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ...evals.report.wording import count
from ...execution.installed.installation import hermes_version, is_findable
from ...execution.notes.index.runs import index_now
from ...execution.notes.location import locate
from ...execution.receipts.entry import SCHEMA
from ...execution.storage.home import data_folder, hermes_home, main_home
from ...execution.storage.toml_files import load_settings
from ...planner.errors import PlannerError, Refusal
from ...planner.records import explain
from ...policy.settings.config import Platform
from ..proposals.routines import Routines
from ..routines.text import proposal_lines
from ..setup import journal
from ..setup.choosing import choose
from ..setup.findings import gather_findings
from ..setup.offers import offers
from ..setup.removal import remove_the_rest
from ..setup.settings import Setting
from ..setup.text import closing_lines, evidence_lines, say
from ..system.owner import require_owner
from ..terminal.output import add_json_option, print_json
from .brain.index import indexing_progress

_NEED_A_RESTART = ("plugin", "flag")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="ask nothing, and turn on shadow alone")
    parser.add_argument("--read", action="store_true", help="turn on reads too")
    parser.add_argument("--jobs", action="store_true", help="give the scheduled jobs their routines too")
    parser.add_argument("--notify", metavar="TARGET", help="send word of failing jobs there, such as to telegram")
    parser.add_argument("--platform", action="append", default=[], metavar="NAME", help="brief turns from it too")
    parser.add_argument("--profile", metavar="NAME", help="the profile of Hermes's to set up (default: the active one)")
    parser.add_argument("--undo", action="store_true", help="take back everything of ours; the receipts stay")
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    if options.undo and (options.read or options.platform or options.jobs or options.notify):
        raise PlannerError("--undo takes back everything, so it goes with no option that turns something on")
    if options.json and not (options.yes or options.undo):
        raise PlannerError("--json cannot ask questions; add --yes")
    options.platform = _platforms(options.platform)
    home = _home(options.profile)
    with redirect_stdout(sys.stderr if options.json else sys.stdout), journal.one_at_a_time(home):
        result = _undo(home) if options.undo else _set_up(home, options)
    if options.json:
        print_json({"schema": SCHEMA, "home": str(home), **result})
    return 0


def _platforms(names: list[str]) -> list[str]:
    try:
        return TypeAdapter(list[Platform]).validate_python([one for name in names for one in name.split(",")])
    except ValidationError as error:
        raise PlannerError(f"--platform: {explain(error).partition(': ')[2].partition(';')[0]}") from error


def _home(profile: str | None) -> Path:
    if hermes_version() is None:
        raise PlannerError(
            f"Hermes is not in this Python ({sys.executable}); install with ./install.sh, which finds it"
        )
    home = hermes_home()
    if profile:
        home = main_home(home) if profile == "default" else main_home(home) / "profiles" / profile
    if not home.is_dir():
        remedy = "`hermes profile list` shows the profiles" if profile else "run `hermes setup` first"
        raise PlannerError(f"Hermes's home {home} does not exist; {remedy}")
    os.environ["HERMES_HOME"] = str(home)
    require_owner(home)
    return home


def _set_up(home: Path, options: argparse.Namespace) -> dict[str, object]:
    if not is_findable(home):
        raise PlannerError("Hermes cannot find the plugin; install it with ./install.sh")
    settings = load_settings(data_folder(home))
    profile = home.name if main_home(home) != home else "default"
    say(f"Hermes {hermes_version()}, profile {profile}, in {home}")
    findings = gather_findings(home, settings)
    print("\n".join(evidence_lines(findings)))
    if options.read and findings.confinement_problem:
        raise Refusal(
            f"reads cannot be confined here: {findings.confinement_problem}; leave --read out for shadow alone"
        )

    named = ["shadow"] * bool(options.yes or options.read or options.jobs or options.notify)
    named += ["read"] * options.read + ["jobs"] * options.jobs + ["notices"] * bool(options.notify)
    named += [f"platform {name}" for name in options.platform]
    taken, changes = choose(
        home, settings, offers(home, settings, findings, options.jobs, options.notify), named, may_ask=not options.yes
    )
    routines = findings.routines if "jobs" in taken else []
    _make(home, changes, has_more=bool(routines))
    list(Routines(home).accept_studied(routines))
    for proposal, _ in routines:
        say(*proposal_lines(proposal) if options.jobs else [f"  accept {proposal.id} for {proposal.name}"])
    if "vault" in taken:
        _index(home)
    needs_restart = any(setting.place in _NEED_A_RESTART for setting, _ in changes)
    print("\n".join(closing_lines(taken, findings, needs_restart)))
    return {
        "findings": findings.overview.model_dump(mode="json") | {"problems": findings.problems},
        "changes": [setting.text(home) for setting, _ in changes],
        "accepted": [proposal.id for proposal, _ in routines],
        "restart": needs_restart,
    }


def _make(home: Path, changes: list[tuple[Setting, str]], has_more: bool) -> None:
    journal.check(home, [setting for setting, _ in changes])
    print("\nChanging:" if changes or has_more else "\nNothing was changed.")
    for setting, why in changes:
        say(f"  {setting.text(home)}")
        try:
            journal.make(home, setting, why)
        except (PlannerError, OSError) as error:
            raise PlannerError(f"{error}. Hermes works as before; run `setup` again, or `setup --undo`") from error


def _index(home: Path) -> None:
    try:
        with indexing_progress() as progress:
            result = index_now(locate(home, load_settings(data_folder(home)).brain), progress)
        print(f"  {count(result['notes'], 'note')} indexed")
    except PlannerError as error:
        say(f"  The notes are not indexed yet: {error}")


def _undo(home: Path) -> dict[str, object]:
    undone, left = list[str](), list[str]()
    for is_undone, line in chain(remove_the_rest(home), journal.undo(home)):
        (undone if is_undone else left).append(line)
        say(f"{'Undone' if is_undone else 'Left'}: {line}")
    print("Restart Hermes. The receipts stay." if undone else "`setup` has nothing to take back.")
    return {"changes": undone, "left": left, "restart": bool(undone)}
