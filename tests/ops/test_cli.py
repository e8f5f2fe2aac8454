"""What a new operator gets wrong must be named, and must not seem to work."""

import tomllib
from pathlib import Path

import pytest

from hermes_planner.ops.commands import chat
from hermes_planner.ops.doctor import checks
from hermes_planner.ops.version import OLDEST_HERMES
from support.files import write

ROOT = Path(__file__).parents[2]


def problems(shown):
    return [line for line in shown("status").splitlines() if line.startswith("!")]


@pytest.mark.parametrize(
    "config",
    [
        "deadline = 900",
        '[brain]\nvalut = "/notes"',
        'vault = "/notes"',
        "[brain]\ndeadline_ms = 900",
        "colour = 1",
        'platforms = "telegram"',
        'platforms = ["cli", "telgram"]',
    ],
)
def test_a_slip_in_the_config_gets_a_hint(shown, folder, config, snapshot):
    write(folder, {"config.toml": config})
    assert problems(shown) == snapshot


def test_a_config_that_cannot_be_looked_at_is_not_taken_for_absent(shown, home, snapshot):
    (home / "plugin-data").symlink_to("plugin-data")
    assert shown("plan", "hello", status=2) == snapshot


def test_a_misspelt_flag_is_named_and_so_is_the_flag_that_is_really_missing(shown, monkeypatch, snapshot):
    for name in ("SHADDOW", "READ", "BRAIN"):
        monkeypatch.setenv(f"HERMES_PLANNER_{name}", "1")
    assert problems(shown) == snapshot


def test_authority_does_not_change_in_a_mistyped_home(shown, tmp_path, monkeypatch, snapshot):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / ".hermez"))
    commands = (["pause"], ["resume"], ["demote", "read_file"], ["promote", "session_search"])
    assert {shown(*command, status=2) for command in commands} == snapshot
    assert problems(shown) == snapshot
    assert not (tmp_path / ".hermez").exists()


def test_a_made_up_capability_is_not_demoted(planner, folder, store, snapshot):
    assert [planner("demote", name, status=2) for name in ("READ", "search_files:lay-of-the-lnd")] == snapshot
    assert not folder.exists()
    planner("demote", "mcp__shop__refund")
    assert [receipt.rung for receipt in store.newest_first()] == ["propose"]


def test_an_unknown_option_points_to_its_own_commands_help(planner, snapshot):
    assert planner("report", "--htlm", status=2) == snapshot


def test_an_unknown_command_is_one_line_on_standard_error(cli):
    run = cli("nonsense")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1) and "nonsense" in run.stderr


def test_the_version_is_that_of_the_package_and_of_the_manifest(cli):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert cli("--version").stdout == f"hermes-planner {version}\n"
    manifest = (ROOT / "plugin.yaml").read_text()
    assert f"\nversion: {version}\n" in manifest and f'requires_hermes: ">={OLDEST_HERMES}"' in manifest


def test_doctor_says_when_hermes_is_too_old(planner, monkeypatch, snapshot):
    monkeypatch.setattr(checks, "hermes_version", lambda: "0.9.1")
    assert [check for check in planner("doctor", "--json", status=1)["checks"] if check["name"] == "plugin"] == snapshot


def test_a_dry_reap_says_that_there_is_nothing_to_end_even_into_a_pipe(cli, snapshot):
    assert cli("reap").stdout.splitlines()[-1] == snapshot


def test_a_command_typed_where_nobody_is_known_says_that_it_did_nothing(snapshot):
    assert chat.answer("pause") == chat.answer("Pause") == snapshot
