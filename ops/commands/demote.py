"""`demote`: one rung down."""

import argparse

from ...execution.promotion import ladder
from ...execution.storage.home import hermes_home, require_folder
from ..terminal.person import operator
from .authority_options import BY_COMMAND, add_options, announce


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capability", metavar="CAPABILITY", help="as `report` names it, such as read_file")
    add_options(parser)


def run(options: argparse.Namespace) -> int:
    home = require_folder(hermes_home())
    return announce(ladder.demote(home, options.capability, operator(), options.reason or BY_COMMAND), options)
