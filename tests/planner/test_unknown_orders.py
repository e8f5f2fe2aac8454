"""An order whose verb is in no list is planned as a write. What is no order stays as it is."""

import pytest


def writes(plan):
    return [task.arguments.get("path") for task in plan.tasks if task.effect == "write"]


@pytest.mark.parametrize(
    ("text", "path"),
    [
        *[(text, "app.py") for text in ("Repair app.py", "frobnicate app.py", "Please modernise app.py.")],
        *[(text, "app.py") for text in ("Could you de-duplicate app.py?", "Hey, quickly harden app.py, thanks")],
        *[(text, "app.py") for text in ("Document app.py", "Reindent lines 3 to 9 of app.py", "1. Annotate `app.py`")],
        *[(text, "app.py") for text in ("Read app.py and shorten it", "Why is it slow? Streamline app.py.")],
        *[(text, "app.py") for text in ("What is in app.py? Then obfuscate it.", "no just repair app.py")],
        *[(text, "app.py") for text in ("app.py needs a rewrite", "app.py should be shorter", "Spruce up app.py")],
        *[(text, "app.py") for text in ("Repariere app.py", "app.py 다듬어줘", "请精简app.py", "Сократи app.py")],
        *[(text, "README.md") for text in ("Revise the README", "Capitalize headings in README.md")],
        *[(text, "app.py") for text in ("I want app.py in Rust", "I'd like app.py shorter", "I need app.py typed")],
        *[(text, "app.py") for text in ("app.py: shorten", "app.py - fewer globals", "Have app.py use decimals")],
        *[(text, "app.py") for text in ("Can we slim down app.py?", "Mind trimming app.py?", "Raccourcis app.py")],
        *[(text, "app.py") for text in ("Would you mind tidying app.py?", "Peux-tu raccourcir app.py ?")],
        ("Drop the second paragraph of budget.md", "budget.md"),
    ],
)
def test_the_file_is_read_ahead_and_then_written(plan, reads, text, path):
    assert (reads(text), writes(plan(text))) == ([path], [path])


@pytest.mark.parametrize(
    "text",
    ["Rotate the logs", "Defragment my disk", "please reindex", "Empty the docs folder", "Prune *.log", "harden sshd"],
)
def test_an_order_that_names_no_file_is_a_write_too(plan, text):
    assert writes(plan(text)) == [None]


@pytest.mark.parametrize(
    "text",
    [
        *["Good morning!", "Thanks a lot", "Love it", "Have a nice day", "Recommend a film", "Can you help me?"],
        *["Nice, that worked", "Sounds good to me", "What a day", "Got it", "See you later", "lol", "안녕하세요"],
        *[
            "Sales are up in data.csv",
            "Noor sent me budget.md",
            "Errors in logs/web.log?",
            "budget.md",
            "I like app.py",
        ],
        *["Don't shorten budget.md", "How do I shorten budget.md?", "Who wrote app.py?", "Does app.py need a rewrite?"],
        *["Show the owner and size of app.py", "Compare price and quality in data.csv", "Here's app.py"],
        *["I want app.py", "I need app.py, please", "Mind explaining app.py?", "Can we look at app.py?", "Never mind"],
        *["Suggest a title for budget.md", "Should I repair app.py?"],
        *["app.py에 뭐가 있는지 말해줘", "Anything odd in app.py", "Thoughts on app.py", "Did Noor repair app.py"],
    ],
)
def test_talk_questions_and_prohibitions_get_no_write(plan, text):
    assert writes(plan(text)) == []
