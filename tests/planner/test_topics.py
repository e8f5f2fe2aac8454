import pytest

from hermes_planner.planner.prefetch.skills import best_skill

SKILLS = (
    ("pdf-forms", "Fill in and merge PDF forms."),
    ("pdf-scans", "Read scanned PDF pages."),
    ("notes", "Write notes about meetings."),
    ("kimchi", "김치 담그는 순서와 재료"),
)


@pytest.mark.parametrize(
    ("text", "winner"),
    [("merging two forms", "pdf-forms"), ("김치를 담그려고", "kimchi"), ("pdf", None), ("notes", None), ("", None)],
)
def test_a_skill_wins_by_several_shared_words_and_never_by_its_name_alone(text, winner):
    assert best_skill(text, SKILLS, {}) == winner


def test_of_the_requests_that_the_vocabulary_was_tuned_on_only_these_are_missed(monkeypatch, request, snapshot):
    monkeypatch.syspath_prepend(request.config.rootpath)
    from benchmarks.topics import TUNED_ON, judged

    wrong = [(text, reads) for label, text, reads in judged(TUNED_ON) if label not in (reads or {"nothing"})]
    assert [text for text, reads in wrong if reads] == []
    assert [text for text, _ in wrong] == snapshot
