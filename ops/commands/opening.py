"""`opening JOB`: what a changed job's script runs before the model. Its input is the output of the job's own script."""

import argparse
import gc
import os
import sys
import time
from typing import NoReturn

from ...execution.hermes.tool_calls import HermesTools
from ...execution.jobs.pre_run import PreRun
from ...execution.storage.home import hermes_home
from ...policy.settings.flags import Flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("--started", type=float, default=time.time(), help="when the job's own script began")


def run(options: argparse.Namespace) -> NoReturn:
    gc.disable()  # The process is brief, and most of its time goes on imports.
    own_output, home = sys.stdin.buffer.read().decode(errors="replace"), hermes_home()
    # Whatever a tool or another plugin prints must not reach the model, or be taken for the last line.
    with os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace") as output:
        os.dup2(2, 1)
        with HermesTools(f"planner-job-{options.job}") as tools:
            for line in PreRun(home, options.job, Flags(os.environ), tools).lines(own_output, options.started):
                print(line, file=output, flush=True)
    os._exit(0)  # Hermes's tool has a thread that would hold up a tidy exit for a second.
