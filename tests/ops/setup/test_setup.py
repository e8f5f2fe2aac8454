"""`setup` in a real Hermes that has never heard of the plugin."""

import json
import re

import pytest

from hermes_planner.evals.rig.model import reads_unless_given
from support.files import write
from support.varying import steady

ASKED, ANSWER = "What is the ceiling in budget.md?", "4,200 francs"
ENV = "# My keys\nSOME_KEY=abc\n"
CONFIG = "# Mine.\ndeadline_ms = 20000  # a slow machine\n\n[writes]\n# nothing yet\n"


@pytest.fixture
def setup(hermes, cli, model):
    hermes.configure(plugins={"enabled": []})
    write(hermes.workspace, {"budget.md": f"The ceiling is {ANSWER}.\n"})
    write(hermes.home, {".env": ENV})
    hermes.configure_planner(CONFIG)
    model.script = reads_unless_given("budget.md", ANSWER)
    # With no crontab on PATH, a schedule could only go into the scratch Hermes.
    environment = hermes.environment() | {"PATH": hermes.environment()["PATH"].partition(":")[0]}

    def run(*arguments, status=0, **options):
        done = cli("setup", *arguments, env=environment, cwd=hermes.workspace, **{"input": ""} | options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return run


def files(hermes):
    return [path.read_text() for path in (hermes.home / ".env", hermes.data / "config.toml")]


@pytest.mark.later
def test_from_nothing_to_a_briefed_turn_and_back(hermes, model, setup):
    config = hermes.home / "config.yaml"
    config.write_text(before := f"# My agent.\n{config.read_text()}")
    assert len(setup("--yes", "--json")["changes"]) == 2
    assert files(hermes) == [f"{ENV}HERMES_PLANNER_SHADOW=1\n", CONFIG]
    assert setup("--yes", "--json")["changes"] == []
    setup("--yes", "--read", "--platform", "telegram")
    assert 'platforms = ["cli", "tui", "telegram"]' in files(hermes)[1] and "# a slow machine" in files(hermes)[1]

    assert ANSWER in hermes.run("-z", ASKED).stdout and len(model.requests) == 1
    assert setup("--undo", "--json")["left"] == []
    assert files(hermes) == [ENV, CONFIG] and config.read_text() == before
    assert hermes.run("planner", "status").returncode != 0
    assert "brief" in [receipt["decision"] for receipt in hermes.receipts()]


def test_each_offer_comes_with_its_evidence_and_is_shown_first(hermes, setup, tmp_path, snapshot):
    hermes.run("chat", "-Q", "-q", ASKED, "--source", "telegram")
    write(hermes.user_home, {"Notes/.obsidian/app.json": "{}", "Notes/Car.md": "Service on 14 March."})
    write(hermes.home, {"skills/long/SKILL.md": "---\nname: long\ndescription: Long\n---\n" + "Word.\n" * 9_000})
    (hermes.user_home / "budget.md").write_text("A messenger's conversation starts in the home folder.")
    before = files(hermes)
    assert setup(input="y\n", status=2).splitlines()[-1] == snapshot(name="no answer") and files(hermes) == before
    text = setup(input="\n\n\nn\ny\ny\ny\n").replace(str(tmp_path / "hermes"), "")
    assert re.sub(r"Hermes [\d.]+,|\d+ skills|[\d,]+ tokens|\d{4}-\d\d-\d\d|estimated: .*", "…", text) == snapshot
    assert "Nothing was changed" in setup(input="n\n")

    write(hermes.home, {".env": files(hermes)[0] + "HERMES_PLANNER_WRITE=all\n"})
    assert setup("--undo", "--json")["left"] == snapshot(name="left")
    assert not (hermes.data / "notes").exists()
    assert files(hermes)[1] == CONFIG and "max_chars" not in (hermes.home / "config.yaml").read_text()


@pytest.mark.hermes
def test_the_active_profile_is_the_one_that_is_set_up(home, planner, monkeypatch, snapshot):
    write(home, {"active_profile": "work\n", "profiles/work/config.yaml": "plugins: {enabled: [planner]}"})
    monkeypatch.delenv("HERMES_HOME")
    monkeypatch.setenv("HERMES_PLANNER_SHADOW", "")
    planner("setup", "--yes")
    assert (home / "profiles/work/.env").read_text() == "HERMES_PLANNER_SHADOW=1\n" and not (home / ".env").exists()
    assert steady(planner("setup", "--yes", "--profile", "play", status=2)) == snapshot
    assert steady(planner("setup", "--yes", "--platform", "all", status=2)) == snapshot
