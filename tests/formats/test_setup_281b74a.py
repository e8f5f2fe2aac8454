"""Setup's record, an accepted memory and two habits, as commit 281b74a wrote them. Never edit them to pass a test."""

import shutil
from pathlib import Path

import pytest
import yaml

from support.files import write
from support.server import asked

pytestmark = pytest.mark.hermes


@pytest.fixture(autouse=True)
def stored(home, folder, workspace):
    shutil.copytree(Path(__file__).with_name("setup_281b74a"), home, dirs_exist_ok=True)
    (home / "env").rename(home / ".env")
    recipes = folder / "recipes.toml"
    recipes.write_text(recipes.read_text().replace("/tmp/fixture/work", str(workspace)))


def test_what_setup_did_is_undone(home, folder, planner):
    undone = planner("setup", "--undo", "--json")
    assert (len(undone["changes"]), undone["left"]) == (5, [])
    config = yaml.safe_load((home / "config.yaml").read_text())
    assert (config["plugins"]["enabled"], config["hooks"]) == ([], {"output_spill": {}})
    assert (home / ".env").read_text() == "# Mine\nHERMES_PLANNER_SHADOW=0\n"
    assert not (folder / "config.toml").exists()


def test_the_memory_is_listed_and_removed(home, planner):
    assert [lesson["id"] for lesson in planner("reflect", "--json")["accepted_memories"]] == ["memory-234841e6"]
    planner("reflect", "--remove", "memory-234841e6")
    assert (home / "memories/USER.md").read_text() == "Likes tea."


def test_the_habits_still_brief(workspace):
    write(workspace, {"ops/pulse.txt": "41 widgets\n", "notes/hooli.md": "Signed.\n"})
    assert "41 widgets" in asked(workspace, "do the morning round")["briefing"]
    assert "Signed." in asked(workspace, "where are we with client hooli?")["briefing"]
