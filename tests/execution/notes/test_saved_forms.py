"""A note gives the same result however an editor, or another system, has saved it."""

import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hermes_planner import Layer
from hermes_planner.execution.installed.host import operator_host
from hermes_planner.execution.notes.ingest import Inbox
from hermes_planner.execution.notes.text.markdown import parse


def as_on_a_mac(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    "matter",
    [
        "title: Zoë's boiler\naliases: [heater, 'Old, faithful']\ntags: [home, gas]",
        "title: 'Zoë''s boiler'\naliases:\n- heater\n- Old, faithful\ntags: #home #gas",
        'title: "Zo\\u00eb\'s boiler"\naliases: [\n  heater,\n  "Old, faithful"\n]\ntags: "home, gas"',
        "title: >\n  Zoë's\n  boiler\nalias: heater\naliases:\n  -\n  - Old, faithful\ntags: home; gas",
        "Title: Zoë's boiler # draft\nAliases: heater, 'Old, faithful' # both\ntags:\n# - oil\n- home # mine\n-\tgas",
        '"title": |-\n  Zoë\'s boiler\n"aliases": [heater, null, "Old, faithful"]\ntag: home\ntags: gas',
    ],
)
def test_front_matter_says_the_same_in_each_form(matter):
    note = parse(f"---\n{matter}\nmodel: V200\n---\ntext")
    assert (note.titles, note.aliases, note.tags) == (("Zoë's boiler",), ("heater", "Old, faithful"), ("home", "gas"))
    assert note.properties == "model: V200\n"


@pytest.mark.parametrize("heading", ["## Parts ##", "##\u00a0Parts", "##\u3000Parts", "  ## Parts"])
def test_a_heading_counts_however_it_is_spaced(heading):
    assert parse(f"Opening.\n{heading}\nA valve.").passages()[-1] == (("Parts",), "A valve.")


def test_a_markdown_link_to_a_note_is_a_link():
    text = "[a](Trades/Our%20list.md) [b](<Bo Li.MD>) [c](Van.md#Tyres) [d](https://example.com/x.md) ![e](e.png)"
    assert parse(text).links == ("Trades/Our list.md", "Bo Li.MD", "Van.md")


@pytest.mark.parametrize(
    "text",
    [as_on_a_mac("비밀번호: s3cret"), "| Site | Password |\n| - | - |\n| bank | s3cret |".replace(" ", "\u00a0")],
)
def test_a_secret_is_left_out_of_text_from_a_mac_or_a_web_page(text):
    assert "s3cret" not in str(parse(text))


def test_names_tags_and_exclusions_hold_in_any_letter_case_and_unicode_form(notes):
    files = {"일기/a.md": "boiler", "x.DRAFT.MD": "boiler", "Home/Café/Menü.MD": "boiler #crème"}
    notes.configure('exclude = ["일기/", "*.draft.md"]')
    notes.write({as_on_a_mac(path): as_on_a_mac(text) for path, text in files.items()}).index()
    kept = as_on_a_mac("Home/Café/Menü.MD")
    assert notes.found("boiler") == notes.found("#crème") == [notes.read("café/menü")["path"]] == [kept]
    inbox = Inbox(notes.home, notes.vault, as_on_a_mac("Home/Café"))
    assert inbox.add("again", "boiler #crème", "operator", "a test")["path"] == kept
    assert inbox.add("menü", "another", "operator", "a test")["path"].endswith("/menü 2.md")


# These two are 26 hours apart, so they never share a date.
@pytest.mark.parametrize("zone", ["Etc/GMT-14", "Etc/GMT+12"])
def test_today_is_the_day_in_the_time_zone_of_hermes(notes, workspace, monkeypatch, zone):
    monkeypatch.setenv("HERMES_TIMEZONE", zone)
    before = datetime.now(ZoneInfo(zone)).date().isoformat()
    with Layer() as layer:
        (task,) = layer.plan("open today's note", cwd=workspace, host=operator_host)["tasks"]
    assert task["arguments"]["name"] in (before, datetime.now(ZoneInfo(zone)).date().isoformat())
