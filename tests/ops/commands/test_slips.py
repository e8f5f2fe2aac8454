"""What a new operator gets wrong must be named, and must not seem to work."""

import json
import tomllib
from pathlib import Path

import pytest

from hermes_planner.execution.storage.home import data_folder
from hermes_planner.ops.cli import main
from hermes_planner.ops.commands import chat
from hermes_planner.ops.doctor import checks
from hermes_planner.ops.version import OLDEST_HERMES
from support.files import write

ROOT = Path(__file__).parents[3]


@pytest.fixture
def said(capsys):
    def run(*arguments, status=0):
        assert main(arguments) == status
        return "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("config", "hint"),
    [
        ("deadline = 900", "deadline: unknown key (did you mean deadline_ms?)"),
        ('[brain]\nvalut = "/notes"', "(did you mean vault?)"),
        ('vault = "/notes"', "(did you mean vault, under [brain]?)"),
        ("[brain]\ndeadline_ms = 900", "(did you mean deadline_ms, above the first [table]?)"),
        ("colour = 1", "colour: unknown key;"),
        ('platforms = "telegram"', "should be a list"),
        ('platforms = ["cli", "telgram"]', "did you mean telegram?"),
    ],
)
def test_a_slip_in_the_config_gets_a_hint(said, home, config, hint):
    write(data_folder(home), {"config.toml": config})
    assert hint in said("status")


def test_a_config_that_cannot_be_looked_at_is_not_taken_for_absent(said, home):
    (home / "plugin-data").symlink_to("plugin-data")
    assert "config.toml" in said("plan", "hello", status=2)


def test_a_misspelt_flag_is_named_and_so_is_the_flag_that_is_really_missing(said, monkeypatch):
    for name in ("SHADDOW", "READ", "BRAIN"):
        monkeypatch.setenv(f"HERMES_PLANNER_{name}", "1")
    problems = json.loads(said("status", "--json"))["problems"]
    assert problems[0].startswith("HERMES_PLANNER_SHADDOW is not a flag")
    assert problems[2] == "HERMES_PLANNER_BRAIN does nothing without HERMES_PLANNER_SHADOW"


@pytest.mark.parametrize("command", [["pause"], ["resume"], ["demote", "read_file"], ["promote", "session_search"]])
def test_authority_does_not_move_in_a_mistyped_home(said, tmp_path, monkeypatch, command):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / ".hermez"))
    assert "is not a folder" in said(*command, status=2)
    assert "does not exist" in said("status") and not (tmp_path / ".hermez").exists()


def test_a_made_up_capability_is_not_demoted(said, home):
    assert "`pause` stops all reads" in said("demote", "READ", status=2)
    assert "did you mean search_files:lay-of-the-land?" in said("demote", "search_files:lay-of-the-lnd", status=2)
    assert not data_folder(home).exists()
    assert "act -> propose" in said("demote", "mcp__shop__refund")


@pytest.mark.parametrize(
    ("config", "enabled"),
    [
        ("model: x\n", False),
        ("plugins:\n  enabled: []\n  disabled:\n  - planner\n", False),
        ("plugins:\n  disabled: []\n  enabled:\n  - planner\n", True),
        ("plugins:\n  enabled: [planner]\n  disabled: [day-planner]\n", True),
    ],
)
def test_status_says_when_hermes_does_not_load_the_plugin(said, home, config, enabled):
    write(home, {"config.yaml": config})
    assert ("not enabled" not in said("status")) is enabled


def test_an_unknown_option_points_to_its_own_commands_help(said):
    assert "see `hermes-planner report --help`" in said("report", "--htlm", status=2)


def test_the_version_is_that_of_the_package_and_of_the_manifest(cli):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert cli("--version").stdout == f"hermes-planner {version}\n"
    manifest = (ROOT / "plugin.yaml").read_text()
    assert f"\nversion: {version}\n" in manifest and f'requires_hermes: ">={OLDEST_HERMES}"' in manifest


def test_doctor_says_when_hermes_is_too_old(said, monkeypatch):
    monkeypatch.setattr(checks, "hermes_version", lambda: "0.9.1")
    assert "Hermes 0.9.1 is too old" in said("doctor", status=1)


def test_a_dry_reap_says_that_there_is_nothing_to_end_even_into_a_pipe(cli):
    assert "Nothing to end" in cli("reap").stdout


def test_a_command_typed_in_a_chat_says_that_it_did_nothing():
    assert chat.answer("pause").startswith("Nothing was done") and "`hermes planner pause`" in chat.answer("Pause")
    assert "approve" in chat.answer("help", is_local=True) and "approve" not in chat.answer("help")
