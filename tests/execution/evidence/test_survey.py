import os
import resource
import time

import pytest

from hermes_planner.execution.evidence import survey
from hermes_planner.policy.authority.scope import Scope
from support.files import write

STEP_S = 0.05


@pytest.fixture
def listed(workspace, monkeypatch):
    """What a survey of `src` lists, on a file system whose clock has short steps."""
    monkeypatch.setattr(survey, "_COARSEST_STEP_NS", int(STEP_S * 1e9))
    write(workspace, {".gitignore": "*.tmp\n", "src/deep/a.md": "", "src/deep/.gitignore": "", "src/b.tmp": ""})
    time.sleep(2 * STEP_S)
    kept = survey.Survey([str(workspace / "src")], Scope(roots=(str(workspace),)))
    return lambda: kept.listing(time.monotonic() + 60)


def names(listing):
    return {os.path.basename(path) for path in listing.paths} - {"deep", ".gitignore"}


def test_an_edit_to_a_file_costs_no_second_walk(listed, workspace):
    first = listed()
    write(workspace, {"src/deep/a.md": "edited"})
    assert listed() is first and names(first) == {"a.md"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"src/deep/c.md": ""}, {"a.md", "c.md"}),
        ({"src/deep/.gitignore": "a.md"}, set()),
        ({".gitignore": ""}, {"a.md", "b.tmp"}),
    ],
    ids=["a new file", "a .gitignore below", "a .gitignore above"],
)
def test_a_change_of_names_shows_at_once_even_if_the_times_are_put_back(listed, workspace, change, expected):
    listed()
    before = {path: path.stat() for path in (workspace, *workspace.rglob("*"))}
    write(workspace, change)
    for path, status in before.items():
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert names(listed()) == expected


def test_a_listing_made_just_after_a_change_is_not_used_again(listed, workspace, monkeypatch):
    monkeypatch.setattr(survey, "_COARSEST_STEP_NS", 3600 * 10**9)
    assert listed() is not listed()


def test_a_listing_that_a_passing_failure_left_short_does_not_last(listed, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        short = listed()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    monkeypatch.setattr(survey, "MAX_AGE_S", 0)
    assert (names(short), names(listed())) == (set(), {"a.md"})
