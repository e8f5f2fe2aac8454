"""The command tree behind `hermes-planner` and `hermes planner`. Only the chosen command is imported."""

import argparse
import importlib
import os
import pwd
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..execution.installed.installation import adopt_flags, missing_dependencies
from ..execution.launch import own_command
from ..execution.storage.home import data_folder, hermes_home
from ..planner.errors import PlannerError, Refusal
from .terminal.output import add_command, one_line
from .version import VERSION

COMMANDS = {
    "setup": "turn the layer on in your Hermes, or take that back",
    "status": "show the flags, roots and confinement in force",
    "doctor": "check the installation, and give the remedy for each fault",
    "plan": "show the task graph for a request",
    "receipts": "list, show, verify, prune and export the receipts",
    "report": "show where the money goes, which jobs are broken, and what to do",
    "top": "show Hermes's processes and their memory",
    "eval": "run the golden suite against its baseline",
    "replay": "score the planner on your own history",
    "reflect": "propose routines for jobs, habits and memory entries from the history",
    "promote": "raise a capability by one rung",
    "demote": "lower a capability by one rung",
    "pause": "stop the layer's reads in every running Hermes",
    "resume": "undo a pause",
    "brain": "index, search, serve and add to your notes",
    "run": "carry out a work order behind the write gate",
    "watch": "serve, list and remove the triggers that start orders",
    "queue": "list, approve and reject held writes",
    "undo": "show or take back what approved work did to the files",
    "reap": "end abandoned sessions and their MCP servers",
    "mcp": "share MCP servers between Hermes processes",
}
_MODULES = dict.fromkeys(("promote", "demote", "pause", "resume"), "ladder")
# With `plan --model`. The others are spared loading Hermes's config code.
_HEED_FLAGS = ("status", "doctor", "run", "queue", "reflect", "watch", "report")
_UPGRADE_JOBS = ("setup", "status", "doctor", "run", "reflect", "report", "opening")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PlannerError(f"{message}; see `{self.prog} --help`")


def main(arguments: Sequence[str] | None = None, program: str = "hermes-planner") -> int:
    """Runs one command. Exit 0 is success, 1 a failed check or a refusal, 2 misuse or an error."""
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments), program)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        print(f"{program}: {one_line(_explain(error))}", file=sys.stderr)
        return 1 if isinstance(error, Refusal) else 2


def _run(arguments: list[str], program: str) -> int:
    # The script of a job that an earlier release changed still calls `opening JOB`, and that restores the job.
    options = None if arguments[:1] == ["opening"] else parse(arguments, program)
    require_owner(hermes_home())
    if arguments[0] in _HEED_FLAGS or getattr(options, "model", False):
        adopt_flags(hermes_home())
    if arguments[0] in _UPGRADE_JOBS and (data_folder(hermes_home()) / "jobs").is_dir():
        from .routines.upgrade import upgrade_job_changes

        try:
            upgrade_job_changes(hermes_home())
        except (PlannerError, OSError) as error:  # The command may be an order that is due, and must still run.
            print(f"{program}: a changed job is not restored yet: {one_line(str(error))}", file=sys.stderr)
    if options is None:
        print("Nothing was run for you. Do the job as usual.")  # With no output, Hermes would skip the run.
    return int(options.run(options)) if options else 0


def parse(arguments: list[str], program: str) -> argparse.Namespace:
    parser = _Parser(prog=program, description="A planner layer for a live Hermes Agent.")
    parser.add_argument("--version", action="version", version=f"hermes-planner {VERSION}")
    parser.set_defaults(json=False)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    chosen: argparse.ArgumentParser = parser
    for name, summary in COMMANDS.items():
        command = add_command(commands, name, summary)
        if arguments[:1] == [name]:
            module = importlib.import_module(f".commands.{_MODULES.get(name, name)}", __package__)
            command.set_defaults(run=getattr(module, "run", None))
            if hasattr(module, "configure"):
                module.configure(command)
            chosen = command
    options, unknown = parser.parse_known_args(arguments or ["--help"])
    if unknown:  # argparse would point to the help of the whole program.
        chosen.error(f"unrecognized arguments: {' '.join(unknown)}")
    return options


def _explain(error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and os.stat(".").st_nlink == 0:
        return "the current directory no longer exists; change to another"
    if isinstance(error, PlannerError | OSError):
        return str(error)
    if isinstance(error, UnicodeEncodeError) and error.encoding != "utf-8":
        return f"this locale cannot spell {error.object[error.start : error.end]!a}; set PYTHONUTF8=1"
    if isinstance(error, ImportError) and (remedy := missing_dependencies()):
        return remedy
    return f"unexpected {type(error).__name__}: {error}; please report this"


def require_owner(home: Path) -> None:
    """Keeps root, as which `docker exec` starts, out of another user's home, and gives the command to run instead."""
    if os.geteuid() != 0:
        return
    status = next(folder for folder in (home, *home.parents) if folder.exists()).stat()
    if status.st_uid == 0:
        return
    try:
        account = pwd.getpwuid(status.st_uid)
        group, groups, user_home = account.pw_gid, "--init-groups", account.pw_dir
    except KeyError:  # A volume from the host can belong to a uid that has no account here.
        group, groups, user_home = status.st_gid, "--clear-groups", str(home.parent if home.name == ".hermes" else home)
    as_owner = ["setpriv", f"--reuid={status.st_uid}", f"--regid={group}", groups]
    arguments = sys.argv[sys.argv.index("planner") + 1 :] if "hermes_cli.main" in sys.modules else sys.argv[1:]
    command = [*as_owner, "env", f"HOME={user_home}", f"HERMES_HOME={home}", *own_command(), *arguments]
    raise Refusal(f"{home} is not root's, and root's files in it would lock Hermes out; run: {shlex.join(command)}")
