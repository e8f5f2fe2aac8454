import re

import pytest

from hermes_planner.policy.authority.workspace import guarded_pattern

IS_GUARDED = re.compile(guarded_pattern("/srv/app", [])).search


@pytest.mark.parametrize(
    "path",
    [
        *[".venv/bin/python3", "venv/pyvenv.cfg", ".venv/lib/python3.11/site-packages/x.pth", "web/.npmrc"],
        *["node_modules/.bin/tsc", "core/build.rs", ".cargo/config.toml", "svelte.config.js", "mix.exs"],
    ],
)
def test_a_task_cannot_change_what_an_editors_linters_would_run(path):
    assert IS_GUARDED(path)


@pytest.mark.parametrize("path", ["src/build.py", "src/main.rs", ".venv/lib/python3.11/site-packages/a/__pycache__/b"])
def test_its_own_sources_and_caches_stay_open(path):
    assert not IS_GUARDED(path)
