"""`setup`: from an installed package to a working layer, with the evidence for each change and a way back."""

import argparse
import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ...evals.replay.promotions import promotion_lines
from ...evals.report.wording import count
from ...execution.installed.installation import hermes_version, is_findable
from ...execution.notes.index.runs import index_now
from ...execution.notes.location import locate
from ...execution.receipts.entry import SCHEMA
from ...execution.storage.home import data_folder, hermes_home, main_home
from ...execution.storage.toml_files import load_settings
from ...planner.errors import PlannerError, Refusal
from ...planner.records import explain
from ...policy.settings.config import Platform, Settings
from ..cli import require_owner
from ..proposals.routines import Routines
from ..routines.text import proposal_lines
from ..setup import journal
from ..setup.offers import Offer, gather_findings, offers, platforms_setting
from ..setup.removal import remove_the_rest
from ..setup.settings import Setting
from ..terminal.bill_text import bill_sections
from ..terminal.output import one_line, print_json, print_lines
from .brain.index import indexing_progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="ask nothing, and turn on shadow alone")
    parser.add_argument("--read", action="store_true", help="turn on reads too")
    parser.add_argument("--jobs", action="store_true", help="give the scheduled jobs their routines too")
    parser.add_argument("--notify", metavar="TARGET", help="send word of failing jobs there, such as to telegram")
    parser.add_argument("--platform", action="append", default=[], metavar="NAME", help="brief turns from it too")
    parser.add_argument("--profile", metavar="NAME", help="the profile of Hermes's to set up (default: the active one)")
    parser.add_argument("--undo", action="store_true", help="take back everything of ours; the receipts stay")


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
        raise PlannerError(f"Hermes is not in this Python ({sys.executable}); ./install.sh finds the one that has it")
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
    print_lines(f"Hermes {hermes_version()}, profile {home.name if main_home(home) != home else 'default'}, in {home}")
    findings = gather_findings(home, settings)
    print_lines(*(f"The history is left out: {problem}" for problem in findings.problems))
    print(*(f"\n{section}" for section in bill_sections(findings.overview)), sep="\n")
    if problem := findings.confinement_problem:
        if options.read:
            raise Refusal(f"reads cannot be confined here: {problem}; leave --read out for shadow alone")
        print_lines("", f"Reads cannot be confined here: {problem}.")

    taken, changes = _choose(home, settings, offers(home, settings, findings, options.jobs, options.notify), options)
    routines = findings.routines if "jobs" in taken else []
    journal.check(home, [setting for setting, _ in changes])
    print("\nChanging:" if changes or routines else "\nNothing was changed.")
    for setting, why in changes:
        print_lines(f"  {setting.text(home)}")
        try:
            journal.make(home, setting, why)
        except (PlannerError, OSError) as error:
            raise PlannerError(f"{error}. Hermes works as before; run `setup` again, or `setup --undo`") from error
    list(Routines(home).accept_studied(routines))
    for proposal, _ in routines:
        print_lines(*proposal_lines(proposal) if options.jobs else [f"  accept {proposal.id} for {proposal.name}"])
    if "vault" in taken:
        _index(home)

    if needs_restart := any(setting.place in ("plugin", "flag") for setting, _ in changes):
        print("\nFor the flags to take effect, run `hermes gateway restart` and restart any open terminal chat.")
    if "shadow" in taken:
        if findings.routines and "jobs" not in taken:
            print("Your jobs cost what they did. `setup --jobs` gives them routines, which `reflect` shows.")
        if "read" not in taken:
            print("The planner only records. `setup --read` turns reads on.")
        print_lines(*promotion_lines(findings.promotions))
        print("`hermes planner report` shows the bill and what has been saved. `setup --undo` takes this back.")
    return {
        "findings": findings.overview.model_dump(mode="json") | {"problems": findings.problems},
        "changes": [setting.text(home) for setting, _ in changes],
        "accepted": [proposal.id for proposal, _ in routines],
        "restart": needs_restart,
    }


def _choose(
    home: Path, settings: Settings, offers: Iterable[Offer], options: argparse.Namespace
) -> tuple[list[str], list[tuple[Setting, str]]]:
    """The names of the offers that are taken or in force, and the changes that they need, each with its offer's name.

    Every question comes before any change, so that Ctrl-C at one leaves all as it was.
    """
    taken = ["shadow"] * bool(options.yes or options.read or options.jobs or options.notify)
    taken += ["read"] * options.read + ["jobs"] * options.jobs + ["notices"] * bool(options.notify)
    platforms, changes = list(options.platform), list[tuple[Setting, str]]()
    for offer in offers:
        shown = [platforms_setting(settings, [*platforms, offer.platform])] if offer.platform else offer.settings
        made = [setting for setting, _ in changes]
        is_open = not options.yes and (not offer.needs or offer.needs in taken)
        # Routines that were shown are accepted only by a yes, even if their flags are on already.
        is_in_force = not offer.grants and all(setting in made for setting in shown)
        if (
            offer.name in taken
            or offer.platform in platforms
            or is_in_force
            or (is_open and _agrees(home, offer, shown))
        ):
            taken.append(offer.name)
            platforms += [offer.platform] if offer.platform else []
            changes += [(setting, offer.name) for setting in offer.settings if setting not in made]
    if set(platforms) - set(settings.platforms):
        changes.append((platforms_setting(settings, platforms), "platforms"))
    # The flags come last: until they are set, nothing that went before has any effect on a turn.
    return taken, sorted(changes, key=lambda change: change[0].place == "flag")


def _agrees(home: Path, offer: Offer, shown: list[Setting]) -> bool:
    print_lines("", offer.why, *offer.grants, *(f"  {setting.text(home)}" for setting in shown))
    while True:
        try:
            answer = input(f"{one_line(offer.question)} [{'Y/n' if offer.is_advised else 'y/N'}] ").strip().lower()
        except EOFError as error:
            print()
            raise PlannerError("nobody answered, so nothing was changed; use --yes to be asked nothing") from error
        if answer in ("", "y", "yes", "n", "no"):
            return answer.startswith("y") if answer else offer.is_advised


def _index(home: Path) -> None:
    try:
        with indexing_progress() as progress:
            result = index_now(locate(home, load_settings(data_folder(home)).brain), progress)
        print(f"  {count(result['notes'], 'note')} indexed")
    except PlannerError as error:
        print_lines(f"  The notes are not indexed yet: {error}")


def _undo(home: Path) -> dict[str, object]:
    undone, left = list[str](), list[str]()
    for is_undone, line in chain(remove_the_rest(home), journal.undo(home)):
        (undone if is_undone else left).append(line)
        print_lines(f"{'Undone' if is_undone else 'Left'}: {line}")
    print("Restart Hermes. The receipts stay." if undone else "`setup` has nothing to take back.")
    return {"changes": undone, "left": left, "restart": bool(undone)}
