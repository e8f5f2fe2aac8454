import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hermes_planner.execution.sandbox.protocol import Skip

FILLER = "\n\n".join(f"Paragraph {n} says little, and says it at some length. " * 6 for n in range(12))
KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "s3cretKEY zeppelin\n" * 90 + "-----END RSA PRIVATE KEY-----"
NOTES = {
    "Home/Boiler.md": "---\naliases: [heater, 'Old, faithful']\ntags: home/heating\nmodel: Vitodens\n---\n# Boiler\n"
    "## Service\nServiced by Ana Reyes. See [[Trades/Plumbers|the list]].\n## Parts\nA new valve. ^valve\n",
    "Trades/Plumbers.md": "Ana and Bo. #trade\n```\n#notatag\n# not a heading\n```\nIssue #12, `#code`",
    "by body.md": "quince and other words",
    "by heading.md": "words\n## Quince\nand other",
    "by alias.md": "---\naliases:\n  - quince fruit\n---\nand other words",
    "Quince jam.md": "and other words",
    "windows.md": b'\xef\xbb\xbf---\r\ntitle: Marmalade Day\r\ntag:\r\n- "#Preserves"\r\n---\r\n## Jars\r\nTwelve.\r\n',
    "broken.md": "---\ntitle: Ferry: times\naliases: [crossing\n\t: {{ bad\n---\nEvery hour.",
    "unclosed.md": "---\ntitle: never closed\nwalrus",
    "korean.md": "보일러를 김민수가 점검했다. 전세계약은 봄에 끝난다. Docker를 쓴다. 차가 고장났다.",
    unicodedata.normalize("NFD", "여권.md"): "서랍 안",
    "chinese.md": "我的护照明年五月到期。",
    "japanese.md": "来週の会議は東京です。パスポートと猫を忘れない。",
    "plain.txt": "a café in Zürich, paid 2026-03-09",
    "Daily/2026-03-09 Monday.md": "Rain.",
    "Daily/2026/03/10.md": "Sun.",
    "Daily/20260311.md": "Fog.",
    "Daily/2026년 3월 12일.md": "Snow.",
    "C.md": "pointers",
    "C# tips.md": "generics",
    "Otter.md": "otter",
    "river.md": f"An otter. {FILLER} A heron.",
    "C++.md": "templates",
    "apart.md": f"A tandem, a tandem. {'So it goes on. ' * 5} A shed.",
    "together.md": f"The tandem is in the shed. {'So it goes on. ' * 5}",
    "Long.md": f"Opening.\n## Early\n{FILLER}\n## Late\n### Deeper\nThe gate is teal.\n\n{FILLER}",
    "Huge.md": f"# Log\n## Before\n{FILLER * 200}\n## Middle\n{FILLER * 9}\nThe lighthouse is red.\n{FILLER * 200}",
    "열쇠.md": "집은 경비실 옆이다. 마는 밭에 있다.",
    "pet.md": "狗叫团子。",
    "router.md": "The Wi-Fi is slow in İzmir, says an email.",
    "underlined.md": "Garden plan\n===\n\nBeans\n---\nSow in May.\n\nA sentence.\n---\n",
    "outline.md": "---\naliases:\n\n  - agenda\n---\n## Ask Ilse for a ladder\n## Later\nNothing much.\n## Never",
    "logins.md": "| Site | **API key** | Who |\n|:--|--|--|\n| gazette | s3cretB | Noor |\n\n"
    "Site | Password\n--|--\nbank | s3cret\\|s3cretC\n- | -\n\n"
    "| Key | Value |\n|-|-|\n| 비밀번호 | s3cretD |\n| colour | mauve |",
    "long logins.md": "| Site | Password |\n|-|-|\n" + "| shop | s3cretE |\n" * 4000 + "| kiosk | s3cretF |",
    "server.md": f"A zeppelin.\npassword: s3cretA\n{KEY}\n",
}


@pytest.fixture(scope="module")
def notes(shared_notes):
    assert shared_notes.write(NOTES).index()["skipped"] == []
    return shared_notes


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("servicing boilers", "Home/Boiler.md"),
        ("heater", "Home/Boiler.md"),
        ("vitodens", "Home/Boiler.md"),
        ("#home", "Home/Boiler.md"),
        ("#Home/Heating", "Home/Boiler.md"),
        ("[[plumbers]]", "Home/Boiler.md"),
        ("ana #trade", "Trades/Plumbers.md"),
        ("#preserves", "windows.md"),
        ("marmalade", "windows.md"),
        ("crossing", "broken.md"),
        ("walrus", "unclosed.md"),
        ("보일러", "korean.md"),
        ("보일러는", "korean.md"),
        ("점검", "korean.md"),
        ("계약이", "korean.md"),
        ("차", "korean.md"),
        ("docker는", "korean.md"),
        ("여권을", unicodedata.normalize("NFD", "여권.md")),
        ("护照", "chinese.md"),
        ("护照什么时候到期", "chinese.md"),
        ("会議", "japanese.md"),
        ("東京の", "japanese.md"),
        ("猫が", "japanese.md"),
        ("ﾊﾟｽﾎﾟｰﾄ", "japanese.md"),
        ("cafe zurich", "plain.txt"),
        ("집을", "열쇠.md"),
        ("집에서", "열쇠.md"),
        ("我的狗在哪里", "pet.md"),
        ("wifi", "router.md"),
        ("e-mail", "router.md"),
        ("İzmir", "router.md"),
        ("agenda", "outline.md"),
    ],
)
def test_a_query_finds_its_note_and_no_other(notes, query, path):
    assert notes.found(query) == [path]


@pytest.mark.parametrize("query", ["#notatag", "#code", "#heating", "valve #trade", "", "s3cretA", "마을"])
def test_what_is_not_there_is_not_found(notes, query):
    assert notes.found(query) == []


def test_title_alias_and_heading_weigh_more_than_the_body(notes):
    assert notes.found("quince") == ["Quince jam.md", "by alias.md", "by heading.md", "by body.md"]


def test_a_note_with_every_word_beats_a_title_with_one(notes):
    assert notes.found("otter heron") == ["river.md", "Otter.md"]


def test_words_in_one_sentence_beat_more_of_them_far_apart(notes):
    assert notes.found("tandem shed") == ["together.md", "apart.md"]


@pytest.mark.parametrize(
    ("query", "heading", "text"),
    [
        ("teal gate", "Late > Deeper", "The gate is teal."),
        ("lighthouse", "Log > Middle", "The lighthouse is red."),
        ("sow", "Garden plan > Beans", "A sentence."),
        ("ladder", "Ask Ilse for a ladder", ""),
        ("outline", "Later", "Nothing much."),
    ],
)
def test_a_hit_is_a_short_passage_under_its_headings(notes, query, heading, text):
    (hit,) = notes.search(query)
    (passage,) = hit["passages"]
    assert passage["heading"] == heading and text in passage["text"] and len(passage["text"]) <= 600


def test_a_secret_is_neither_quoted_nor_stored(notes):
    assert "zeppelin" in str(hits := notes.search("zeppelin")) and "s3cret" not in str(hits)
    with open(notes.vault.index_file, "rb") as index:
        assert b"s3cret" not in index.read().lower()


def test_a_table_with_a_secret_is_left_out(notes):
    assert notes.search("gazette") == notes.search("kiosk") == []


@pytest.mark.parametrize("query", ['valve"', "valve AND", "(valve", "NEAR(valve, -)", "title:valve*", "^valve\0\ud800"])
def test_query_syntax_is_only_text(notes, query):
    assert "Home/Boiler.md" in notes.found(query)


@settings(max_examples=80, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters() | st.sampled_from("\"'*()[]#:^-+ 가の東ー")))
def test_any_text_is_safe_to_search_for_or_to_name(notes, text):
    assert set(notes.found(text)) <= set(NOTES)
    try:
        assert (notes.read(text, text) or {"path": "C.md"})["path"] in NOTES
    except Skip as skip:  # As for ":C", which both C.md and C++.md answer to.
        assert "several notes have that name" in str(skip)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("boiler", "Home/Boiler.md"),
        ("Home/Boiler.md", "Home/Boiler.md"),
        ("Old, faithful", "Home/Boiler.md"),
        ("marmalade day", "windows.md"),
        ("Ferry: times", "broken.md"),
        ("여권", unicodedata.normalize("NFD", "여권.md")),
        ("garden plan", "underlined.md"),
        ("C++", "C++.md"),
        ("c", "C.md"),
        ("C# tips", "C# tips.md"),
        ("2026-03-09", "Daily/2026-03-09 Monday.md"),
        ("2026-03-10", "Daily/2026/03/10.md"),
        ("2026-03-11", "Daily/20260311.md"),
        ("2026-03-12", "Daily/2026년 3월 12일.md"),
    ],
)
def test_a_note_is_read_by_path_title_alias_or_date(notes, name, path):
    assert notes.read(name)["path"] == path


def test_a_link_to_a_heading_gives_that_section_and_a_long_note_gives_its_best_passages(notes):
    assert [passage["text"] for passage in notes.read("Boiler#Parts")["passages"]] == ["A new valve. ^valve"]
    assert notes.read("Boiler")["whole"]
    long = notes.read("Long", "what colour is the gate")
    assert not long["whole"] and "teal" in str(long) and len(str(long)) < 3000
    assert notes.read("Long")["passages"][0]["text"] == "Opening."
