"""`status` and `doctor` say what is so."""

import ctypes
import json
import os
import sqlite3
from dataclasses import replace

import pytest

from hermes_planner.execution.sandbox import confine
from hermes_planner.execution.sandbox.process import Workers
from hermes_planner.ops.doctor.status import gather
from support.files import write
from support.varying import steady


def test_both_commands_show_the_flags_in_hermes_env_file(hermes, cli):
    write(hermes.home, {".env": "\ufeffHERMES_PLANNER_SHADOW=1\r\nexport HERMES_PLANNER_READ='1'\r\n"})
    ours, theirs = cli("status", "--json", env=hermes.environment()), hermes.run("planner", "status", "--json")
    assert [json.loads(run.stdout)["shell_flags"] for run in (ours, theirs)] == [["SHADOW", "READ"]] * 2


@pytest.mark.parametrize(
    ("config", "enabled"),
    [
        ("plugins:\n  enabled:\n    - planner\n", True),
        ("\ufeffplugins:\r\n  disabled: []\r\n  enabled: [other, 'planner']\r\n", True),
        ("skills: {disabled: [planner]}\nplugins: {enabled: [planner]}", True),
        ("# try the planner\nplugins: {enabled: [trip-planner]}", False),
        ("plugins: {enabled: [planner], disabled: [planner]}", False),
        ("plugins: planner", False),
        ("model: x", False),
        ("plugins: {enabled: [planner], disabled: [day-planner]}", True),
    ],
)
def test_whether_the_plugin_is_enabled_is_read_as_yaml(home, workspace, config, enabled):
    state = gather(write(home, {"config.yaml": config}), str(workspace))
    assert (state.enabled, state.problems) == (enabled, [])


@pytest.mark.parametrize("config", ["a: [", "a: " + "[" * 2_000], ids=["syntax", "deep"])
def test_a_config_that_cannot_be_read_is_named(home, workspace, config, snapshot):
    (problem,) = gather(write(home, {"config.yaml": config}), str(workspace)).problems
    assert steady(problem) == snapshot


@pytest.mark.parametrize("platforms", ['["all"]', '["*"]', '["cli, telegram"]', '["cli telegram"]', '[""]'])
def test_a_list_of_platforms_that_names_none_is_an_error(home, workspace, platforms, snapshot):
    write(home, {"plugin-data/planner/config.toml": f"platforms = {platforms}"})
    (problem,) = gather(home, str(workspace)).problems
    assert steady(problem) == snapshot


def test_a_data_folder_that_is_read_only_is_a_problem(home, workspace, monkeypatch, snapshot):
    folder = write(home, {"plugin-data/planner/config.toml": ""}) / "plugin-data/planner"
    assert gather(home, str(workspace)).problems == []
    folder.chmod(0o500)
    # Root may write anywhere, so it is given any other owner's view.
    monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & mode << 6))
    (problem,) = gather(home, str(workspace)).problems
    assert steady(problem) == snapshot


def faults(home):
    return {name: part.problems[0] for name, part in gather(home, os.getcwd(), True).parts.items() if part.problems}


def test_doctor_reads_confined_in_each_root(home, workspace, tmp_path, monkeypatch, snapshot):
    shared = write(tmp_path / "shared", {"a.md": "text"})
    write(home, {"plugin-data/planner/config.toml": f'roots = ["{shared}"]'})
    monkeypatch.chdir(write(workspace, {"b.md": "text"}))
    assert "roots" not in faults(home)
    # As on a mount where Landlock's rule has no effect.
    run, sources = Workers.run, [str(workspace)]
    monkeypatch.setattr(Workers, "run", lambda self, jobs, access: run(self, jobs, replace(access, sources=sources)))
    assert steady(faults(home)["roots"]) == snapshot


@pytest.fixture
def another_machine(monkeypatch):
    confine.available_confinement.cache_clear()
    yield monkeypatch
    confine.available_confinement.cache_clear()


def test_a_missing_libseccomp_is_named(home, another_machine, snapshot):
    load = ctypes.CDLL
    another_machine.setattr(ctypes, "CDLL", lambda name, **more: load(name and name.replace("seccomp", "gone"), **more))
    assert steady(faults(home)["confinement"]) == snapshot


def test_musl_and_an_old_sqlite_are_named(home, another_machine, snapshot):
    another_machine.setattr("platform.libc_ver", lambda: ("", ""))
    another_machine.setattr("ctypes.util.find_library", lambda name: None)
    another_machine.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    another_machine.setattr(sqlite3, "sqlite_version", "3.26.0")
    assert [steady(faults(home)[name]) for name in ("confinement", "sqlite")] == snapshot


def test_an_inner_flag_without_its_outer_one_is_a_problem(home, workspace, monkeypatch):
    monkeypatch.setenv("HERMES_PLANNER_READ", "1")
    assert gather(home, str(workspace)).problems == ["HERMES_PLANNER_READ does nothing without HERMES_PLANNER_SHADOW"]


def test_doctor_says_how_to_start_when_no_flag_is_set(home, workspace, snapshot):
    assert gather(home, str(workspace), thorough=True).parts["flags"].summary == snapshot
