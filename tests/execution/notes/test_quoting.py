"""A note's text is quoted as it is written, or left out. Only what has lost nothing is called whole."""

import unicodedata

import pytest

from hermes_planner import Layer, Skip
from hermes_planner.execution.notes.text.markdown import parse

PADDING = "Nothing much happened on this day.\n\n" * 3000
SECRETS = {
    "assigned": "password: zebra",
    "prose": "The password for the router is zebra, as of May.",
    "next line": "Router password\nzebra",
    "next paragraph": "Router password:\n\nzebra",
    "fenced": "The passphrase is below.\n\n```\nfirst\n\nzebra\n```",
    "list": "Passwords\n\n- bank okapi\n\n- shop zebra",
    "nested": "- milk\n- PIN\n  - zebra",
    "heading": "## Passwords\n\nBank\n\n### Shop\n\nzebra",
    "in a heading": "## The password is zebra",
    "table": "| Site | Password |\n|-|-|\n" + "| shop | okapi |\n" * 90 + "| bank | zebra |",
    "long table": "| Site | Password |\n|-|-|\n" + "| shop | okapi |\n" * 9000 + "| bank | zebra |",
    "pairs": "| Key | Value |\n|-|-|\n| 비밀번호 | zebra |",
    "csv": "site,user,password\n\nshop,me,okapi\n\nbank,me,zebra",
    "key": "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\n\nokapi\n\nzebra\n-----END RSA PRIVATE KEY-----",
    "far below its heading": f"## Passwords\n\n{PADDING}zebra",
}


@pytest.fixture(scope="module")
def notes(shared_notes):
    files = {f"{name}.md": f"Before.\n\n## Box\n\n{text}\n\n## Lid\n\nAfter." for name, text in SECRETS.items()}
    files |= {"Passwords.md": "bank zebra", "Passwords/bank.md": "zebra"}
    files |= {"matter.md": "---\npin code:\n  zebra\n---\nBefore.\n\nAfter."}
    files |= {"Home/Budget.md": "rent", "Work/Budget.md": "salary", "a.md": "# Plan\n1", "b.md": "# Plan\n2"}
    shared_notes.write(files | {"किताब.md": "#हिंदी पढ़ाई", "कातिब.md": "#ภาษาไทย #น้ำ"}).index()
    return shared_notes


@pytest.mark.parametrize("name", [*SECRETS, "matter"])
def test_a_passage_that_may_hold_a_secret_is_left_out_and_the_rest_is_not_called_whole(notes, name):
    hit = notes.read(name, "zebra before after")
    assert "zebra" not in str(hit) and "REDACTED" not in str(hit) and not hit["whole"]
    assert "Before." in str(hit) and "After." in str(hit)


def test_no_secret_is_found_or_stored(notes):
    assert notes.found("zebra") == notes.found("passwords") == []
    with open(notes.vault.index_file, "rb") as index:
        assert b"zebra" not in index.read()
    with pytest.raises(Skip, match="may hold a secret"):
        notes.read("Passwords")


def test_a_whole_note_is_briefed_exactly_as_it_is_written(notes, run_tasks):
    text = "---\ntitle: Menu\ntags: [food]\n---\n    indented\n\nCrème\n=====\n\n#### Deep ####\ncount = count + 1"
    notes.write({"exact.md": (text := unicodedata.normalize("NFD", text))})
    briefing = run_tasks(("read_note", {"name": "exact"}), home=notes.home)["briefing"]
    assert f"(whole)\n```\n== exact.md\n{text}\n```" in briefing


def test_a_search_says_that_it_could_not_read_a_note(notes, run_tasks):
    notes.write({"old.md": b"rent \xe9"}).index()
    assert "1 unreadable" in run_tasks(("search_notes", {"query": "rent"}), home=notes.home)["briefing"]


@pytest.mark.parametrize(("name", "both"), [("Budget", "Home/Budget.md or Work/Budget.md"), ("plan", "a.md or b.md")])
def test_a_name_that_two_notes_have_reads_neither(notes, name, both):
    with pytest.raises(Skip, match=both):
        notes.read(name)
    assert notes.read("Work/Budget")["text"] == "salary"


@pytest.mark.parametrize(
    "text",
    [
        *["<!--\n# Draft\n\n#todo\n-->", "a <!-- #todo --> b", "    #include <stdio.h>", "\t#include <a>"],
        *["- a\n\n  ```\n  # note\n  #todo\n  ```", "> ```\n> #todo\n> ```", "``a ` #todo``", "\\#todo &#35;todo"],
        *["<style>\n\n#main {}\n\n</style>", "[a](#todo)", "````\n```\n# note\n````"],
    ],
)
def test_a_hash_in_code_or_html_starts_no_heading_and_no_tag(text):
    note = parse(f"Opening.\n\n{text}\n\n#real")
    assert (note.tags, [section.headings for section in note.sections]) == (("real",), [()])


def test_words_with_vowel_marks_stay_whole(notes):
    assert parse("#हिंदी। #ภาษาไทย #น้ำ, #தமிழ்").tags == ("हिंदी", "ภาษาไทย", "น้ำ", "தமிழ்")
    assert [notes.found(tag) for tag in ("#हिंदी", "#น้ำ", "#ह", "#हिंसा")] == [["किताब.md"], ["कातिब.md"], [], []]
    assert [notes.read(name)["path"] for name in ("किताब", "कातिब")] == ["किताब.md", "कातिब.md"]


def test_a_request_may_spell_out_a_tag_with_vowel_marks(notes, workspace):
    with Layer(notes.home) as layer:
        assert "पढ़ाई" in layer.plan("show notes tagged हिंदी", cwd=workspace, read=True)["briefing"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Birthday 9 May. Spare key is with the neighbour.", ["Birthday 9 May."]),
        ("Spare key is with the neighbour. Birthday 9 May.", ["Birthday 9 May."]),
        ("Likes tea.\nThe wifi password is zebra123x. Hates mornings.", ["Likes tea.", "Hates mornings."]),
        ("Moved in May. I changed the password. Use zebra now.", ["Moved in May."]),
        ("Type zebra twice. That is the password.", []),
        ("Use zebra horse staple. Works as the passphrase for the vault.", []),
        ("Blue zebra swims. Wifi password for guests.", []),
        ("Синяя зебра плывёт. Пароль от роутера.", []),
        ("Spare key is in the box. The box opens with 4711.", []),
    ],
)
def test_of_a_paragraph_only_the_sentences_that_may_tell_a_secret_are_left_out(text, kept):
    assert [section.text.strip() for section in parse(text).sections if section.text] == kept
