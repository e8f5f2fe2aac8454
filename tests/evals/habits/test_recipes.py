import pytest

from benchmarks.reflection import reading, session
from hermes_planner.execution.layer import Layer
from support.files import write
from support.waiting import until

ASK = "How's the server doing?"
A, B = "ops/a.txt", "ops/b.txt"


@pytest.fixture
def past(past):
    past.add(ASK, reading(A, B), times=5)
    past.store_all()
    return past


def edit(past, old, new):
    book = past.folder / "recipes.toml"
    assert old in book.read_text()
    book.write_text(book.read_text().replace(old, new, 1))


def test_a_recipe_answers_to_its_words_however_they_are_typed(past):
    for request in (ASK, "hows the server doing", "Hey, how’s  the SERVER doing, please?!\n"):
        assert past.from_recipes(request) == {A: "brief", B: "brief"}


def test_a_request_or_directory_that_was_retyped_in_the_book_still_matches(past):
    edit(past, "how's the server doing?", "How’s the\u00a0Server doing?")
    edit(past, f'"{past.workspace}"', f'"{past.workspace}/"')
    assert past.from_recipes(ASK) == {A: "brief", B: "brief"}


def test_any_other_request_or_directory_is_planned_exactly_as_before(past):
    write(past.workspace / "copy", {A: "x"})
    others = [
        "How's the garden doing?",
        "How was the server doing yesterday?",
        f"Thoughts?\n> {ASK}",
        f"Don't ask: {ASK}",
        "Restart the server, it is doing badly",
        "please",
        "",
    ]

    def plans():
        return [*map(past.plan, others), past.plan(ASK, cwd=past.workspace / "copy")]

    with_the_recipe = plans()
    (past.folder / "recipes.toml").unlink()
    assert with_the_recipe == plans()


def test_policy_and_the_ladder_judge_a_recipe_on_every_turn(past):
    edit(past, A, ".env")
    assert past.from_recipes(ASK) == {".env": "refuse", B: "brief"}
    assert "A=1" not in past.plan(ASK, read=True)["briefing"]
    write(past.folder, {"authority.toml": '[rungs]\nread_file = "shadow"\n'})
    assert past.from_recipes(ASK) == {".env": "refuse", B: "shadow"}


def test_a_file_that_is_gone_or_held_unchanged_is_not_read(past):
    history = session(10_000, None, ("earlier", [reading(A)]))["messages"]
    assert past.from_recipes(ASK, history=history) == {B: "brief"}
    assert past.plan(ASK, history=history)["known"] == [A]
    (past.workspace / B).unlink()
    assert past.from_recipes(ASK) == {A: "brief"}


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"read_file"', '"write_file"', "capability"),
        ("path =", "file =", "bad arguments"),
        ("hows the server doing", "?", "request"),
        ("version = 1", "version = 2", "version"),
        ("version = 1", "version =", "line 2"),
    ],
)
def test_a_broken_book_is_named_and_the_turn_goes_on_without_the_layer(past, old, new, complaint):
    edit(past, old, new)
    write(past.folder, {"config.toml": "deadline_ms = 30000"})
    with Layer(past.home, flags=["SHADOW", "READ"], plugins=()) as layer, layer.begin(ASK, cwd=past.workspace) as turn:
        assert turn.briefing == ""
    receipt = until(lambda: next((r for r in past.receipts() if r["capability"] == "turn"), None))
    assert receipt["cause"] == "config" and "recipes.toml" in receipt["reason"] and complaint in receipt["reason"]


def test_a_turn_leaves_the_book_as_it_is(past):
    write(past.folder, {"config.toml": "deadline_ms = 30000"})
    before = (past.folder / "recipes.toml").stat().st_ctime_ns
    with Layer(past.home, flags=["SHADOW", "READ"], plugins=()) as layer, layer.begin(ASK, cwd=past.workspace) as turn:
        assert "Disk at 41%." in turn.briefing
    assert (past.folder / "recipes.toml").stat().st_ctime_ns == before
