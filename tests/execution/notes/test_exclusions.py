"""An exclusion takes effect, however it is written, or else no note is read at all."""

import json

import pytest

from hermes_planner.execution.notes import lookup
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.planner.errors import PlannerError
from support.files import write

DIARY = "Life/Diary/May.md"
FILES = {
    DIARY: "boiler #mood",
    "Home/a.md": "boiler",
    "Smith, J/b.md": "boiler",
    "[old]/c.md": "boiler",
    "#d.md": "boiler",
}


@pytest.fixture
def exclude(notes, tmp_path, monkeypatch):
    """The vault is configured as `~/Notes`, which is a link."""
    monkeypatch.setenv("HOME", str(write(tmp_path / "me", {"Other/x.md": ""})))
    (tmp_path / "me/Notes").symlink_to(notes.write(FILES).root)
    (tmp_path / "me/Shortcut").symlink_to(notes.root / "Life")
    (notes.root / "Journal").symlink_to("Life/Diary")

    def excluded(*entries):
        listed = json.dumps([entry.format(root=notes.root, me=tmp_path / "me") for entry in entries])
        write(data_folder(notes.home), {"config.toml": f'[brain]\nvault = "~/Notes"\nexclude = {listed}'})
        return set(FILES) - set(filter(notes.vault.allows, FILES))

    return excluded


@pytest.mark.parametrize(
    "entry",
    [
        *["Diary", "Diary/", " diary/ ", "Life/Diary", "/Life/Diary/", "./Life/Diary/", "Life//Diary", "Diary/**"],
        *["~/Notes/Life/Diary", "~/notes/../Notes/Life/", "$HOME/Notes/Life", "~/Shortcut/Diary", "~/Notes/Life/*/M*"],
        *["{root}/Life/Diary", "{me}/Notes/Life/Diary/", "../my notes?/Life", "my notes?/Life/Diary", "Journal/"],
        *["Life\\Diary", "Life\\Diary\\", ".\\Life", "Life\\*", "~\\Notes\\Life", "May", "Diary/May.md", "May.md/"],
    ],
)
def test_a_path_is_understood_as_a_path(exclude, entry):
    assert exclude(entry) == {DIARY}


def test_a_name_may_hold_what_a_pattern_gives_a_meaning(exclude):
    assert exclude("Smith, J/", "[old]", "#d.md") == exclude("smith, j/*", "\\[old\\]/", "\\#d.md")
    assert exclude("Smith, J/", "[old]", "#d.md") == {"Smith, J/b.md", "[old]/c.md", "#d.md"}
    assert exclude("*.md", "!./Home/a.md") == set(FILES) - {"Home/a.md"}
    assert exclude("Not yet/", "/Later/", "~*") == set()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        *[(entry, "list") for entry in ("Diary/, Private/", "Life;Home", "Life/ Home/", "Life\nHome", "~/Notes/a, b")],
        *[(entry, "not inside") for entry in ("~/Other", "../Other", "/Users/me/Notes/Life", "/home/me/Diary")],
        *[(entry, "whole vault") for entry in ("~/Notes", ".", "{root}/")],
        *[("C:\\Notes\\Diary", "not a path"), ("$VAULT/Diary", "variable"), ("#mood", "tag"), ("'Diary'", "quotation")],
        *[(" ", "empty"), ("Life\tnotes", "control"), ("!Diary", "exception")],
    ],
)
def test_what_is_ambiguous_or_can_exclude_nothing_is_refused(exclude, entry, cause):
    with pytest.raises(PlannerError, match=cause):
        exclude(entry)


def test_an_index_from_before_the_exclusion_answers_nothing_from_those_notes(notes):
    notes.write({f"Diary/boiler {n}.md": "boiler #mood" for n in range(40)} | {"a.md": "The boiler is old."}).index()
    notes.configure('exclude = ["./Diary/"]')
    assert [hit["path"] for hit in notes.search("boiler", limit=1)] == ["a.md"]
    assert (notes.found("#mood"), notes.read("boiler 7")) == ([], None)
    assert lookup.names(notes.vault, {"query": "boiler 7 #mood"}, lambda: False) == []


def test_a_running_server_and_its_client_each_apply_their_exclusions_at_once(
    notes, serve, tmp_path, run_tasks, shown, snapshot
):
    notes.write({"Diary/a.md": "boiler one", "Work/b.md": "boiler two", "c.md": "boiler three"})
    server = serve()
    notes.configure('exclude = ["Diary"]')
    hits = server.post("/v1/search", {"query": "boiler"})[1]["results"]
    assert {hit["file"] for hit in hits} == {f"{notes.root}/Work/b.md", f"{notes.root}/c.md"}

    config = f'deadline_ms = 30000\n[brain]\nurl = "{server.url}"\nvault = "{notes.root}"\nexclude = ["Work"]'
    write(data_folder(tmp_path / "far"), {"config.toml": config, "brain-read.token": server.token})
    briefing = run_tasks(("search_notes", {"query": "boiler"}), home=tmp_path / "far")["briefing"]
    assert [word for word in ("one", "two", "three") if f"boiler {word}" in briefing] == ["three"]

    notes.configure('exclude = ["Diary/, Work/"]')
    assert server.post("/v1/search", {"query": "boiler"})[0] == 503
    assert run_tasks(("search_notes", {"query": "boiler"}))["briefing"] == ""
    assert shown("brain", "index", status=2) == snapshot
