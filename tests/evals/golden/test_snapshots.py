"""Whole plans, with every incidental detail that the golden cases leave open. Update with `--snapshot-update`."""

import json
import re

import pytest

from hermes_planner.evals.golden.cases import load_cases
from hermes_planner.evals.golden.runner import run_cases
from hermes_planner.evals.golden.suite import SHIPPED

NAMES = [
    "finding/named-file",
    "finding/two-candidates",
    "searching/discovery-before-reading",
    "steps/read-judge-send",
    "steps/find-and-delete",
    "steps/past-conversations-are-only-rehearsed",
    "conversations/one-held-and-one-not",
    "korean/read-judge-write",
    "policy/a-backup-of-dot-env",
    "policy/a-file-with-assigned-secrets-is-left-out",
    "small-talk/greeting",
]


@pytest.fixture(scope="module")
def plans():
    cases = load_cases(SHIPPED.cases)
    texts = {
        name: run.scratch.abbreviate(json.dumps(run.planned.as_json()))
        for name, run in run_cases({name: cases[name] for name in NAMES})
    }
    # A file's version follows its time.
    return {name: json.loads(re.sub(r"version [0-9a-f]{8}", "version …", text)) for name, text in texts.items()}


@pytest.mark.parametrize("name", NAMES)
def test_the_whole_plan_is_as_it_was(name, plans, snapshot):
    assert plans[name] == snapshot
