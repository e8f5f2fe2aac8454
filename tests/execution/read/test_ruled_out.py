"""What a request says not to read is not briefed, whichever rule would have read it."""

import pytest

from support.files import write
from support.server import asked, furnish

SEARCH = 'Which files mention "walrus"?'


@pytest.fixture
def shop(home, workspace):
    furnish(home, workspace)
    return write(workspace, {"src/a.py": "walrus = 'INNER'\n", "docs/b.md": "a walrus\n", "diary.md": "walrus DEAR\n"})


@pytest.mark.parametrize(
    ("request_", "refusal", "text"),
    [
        *[(SEARCH, f"Don't look in {words}", "INNER") for words in ("src", "docs or src", "src this time")],
        *[(SEARCH, words, "INNER") for words in ("Skip src.", "Stay out of src.", "Ignore anything under src/")],
        *[(SEARCH, words, "INNER") for words in ("src는 읽지 마", "src는 빼고", "不要读src", "не смотри в src")],
        *[(SEARCH[:-1], words, "INNER") for words in ("except in src", ", not in src/", "without looking in src")],
        *[(SEARCH, f"Don't read {words}", "DEAR") for words in ("*.md", "the diary")],
        ("List all files.", "Don't look in src", "src/a.py"),
        *[
            ("What does the backup job's script do?", f"Don't {words}", "tar czf")
            for words in ("read backup.sh", "open the backup script", "look in ~/.hermes/scripts")
        ],
        ("What does shop.py do?", "Don't open it.", "price"),
        ("Check Hermes's logs", "except gateway.log", "polling"),
        ("Check the logs.", "Don't open the app log.", "sold mug"),
        ("Do the weekly review.", "Don't read the weekly-review skill.", "Count the mugs"),
    ],
)
def test_what_is_ruled_out_is_not_briefed(shop, request_, refusal, text):
    assert text in asked(shop, request_)["briefing"]
    assert text not in asked(shop, f"{request_} {refusal}")["briefing"]


@pytest.mark.parametrize(
    "remark", ["I haven't read src.", "Don't delete src.", "Ignore the warnings in src.", "Our backups skip src."]
)
def test_other_talk_of_a_folder_rules_nothing_out(shop, remark):
    assert "INNER" in asked(shop, f"{remark} {SEARCH}")["briefing"]


def test_the_rest_of_the_request_is_still_read(shop):
    assert "a walrus" in asked(shop, 'Find "walrus" in docs, not in src')["briefing"]
    assert "price" in asked(shop, "Read shop.py but don't print it")["briefing"]


def test_an_edit_waits_for_the_search_that_is_left_to_the_agent(shop):
    search, edit = asked(shop, "Rename parse_row to parse_line but don't look in docs")["tasks"]
    assert (search["capability"], edit["arguments"], edit["needs"]) == ("terminal", {}, [search["id"]])
