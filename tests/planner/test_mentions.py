import pytest

from hermes_planner.planner.language.mentions import MAX_CANDIDATES, path_candidates


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("see (docs/guide.md).", "docs/guide.md"),
        ("open 'tax return.txt', please", "tax return.txt"),
        ("open my tax return 2024.txt", "tax return 2024.txt"),
        (r"open tax\ return.txt", "tax return.txt"),
        ("explain app.py:12:5", "app.py"),
        ("explain `app.py:12`", "app.py"),
        ("read ~/notes/a.md", "~/notes/a.md"),
        ("what is in @file:src/a.py?", "src/a.py"),
        ("a.md와b.md를 비교해줘", "b.md"),
        ("회의록에서 찾아줘", "회의록"),
        ("请看会议纪要.md吧", "会议纪要.md"),
        ("list Old Photos", "Old Photos"),
        ('```\n  File "/srv/shop/cart.py", line 3, in total\n```', "cart.py"),
    ],
)
def test_a_name_is_a_candidate_however_it_is_written(text, name):
    assert name in path_candidates(text)


def test_paths_come_before_words_and_the_list_is_bounded():
    found = path_candidates(" ".join(f"word{number}" for number in range(900)) + " last.md")
    assert (found[0], len(found)) == ("last.md", MAX_CANDIDATES)


def test_addresses_and_pasted_text_are_not_candidates():
    assert path_candidates("https://example.com/a.md me@example.com\n> b.md\n```\nc.md\n```") == []
