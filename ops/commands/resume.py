"""`resume`: undo a pause. It changes no rung."""

import argparse

from ...execution.promotion import ladder
from ...execution.storage.home import hermes_home, require_folder
from ..terminal.person import operator
from .authority_options import BY_COMMAND, add_options, announce

configure = add_options


def run(options: argparse.Namespace) -> int:
    return announce(ladder.resume(require_folder(hermes_home()), operator(), options.reason or BY_COMMAND), options)
