"""`opening JOB`: what a job that an earlier release changed still calls before its model. It migrates that job."""

import argparse

from ...execution.storage.home import hermes_home
from ..routines.upgrade import upgrade_job_changes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("--started")


def run(options: argparse.Namespace) -> int:
    upgrade_job_changes(hermes_home())
    print("Nothing was run for you. Do the job as usual.")  # With no output, Hermes would skip the run.
    return 0
