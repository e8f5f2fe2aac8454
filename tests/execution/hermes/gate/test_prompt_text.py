"""Whatever Hermes cuts or strips on the way to a chat, the person gets every line of the change."""

import unicodedata
from types import SimpleNamespace

import pytest

from hermes_planner.execution.hermes.gate.prompt_text import PromptText, for_a_chat

pytestmark = [pytest.mark.hermes, pytest.mark.later]
PLAIN, RICH = SimpleNamespace(MAX_MESSAGE_LENGTH=1_600), SimpleNamespace(supports_code_blocks=True)
LINES = ["rm *.a *.b", "# note", "+x = __init__ + _y_ + a_b", "-`date` ~~old~~", "+[a](b)", "* item"]


def held(preview, **more):
    return PromptText("run it", preview, "Once runs this call.", **more)


@pytest.mark.parametrize("padding", [0, 20, 400])
def test_every_line_survives_hermess_plain_text_prompt_and_its_stripping_of_markdown(padding):
    from gateway.platforms.helpers import strip_markdown
    from gateway.platforms.signal_format import markdown_to_signal

    lines = [*(f" context {number}" for number in range(padding)), *LINES]
    fitted = for_a_chat(held("\n".join(lines)), PLAIN)
    messages = [*fitted.before, f"```\n{fitted.command[:200]}\n```"]
    assert max(map(len, messages)) <= PLAIN.MAX_MESSAGE_LENGTH and bool(fitted.before) == bool(padding)
    for render in (strip_markdown, lambda text: markdown_to_signal(text)[0]):
        seen = {line.strip() for text in messages for line in unicodedata.normalize("NFKC", render(text)).split("\n")}
        assert [line for line in lines if line.strip() not in seen] == []


def test_a_chat_with_code_blocks_gets_the_text_as_it_is():
    assert for_a_chat(held("\n".join(LINES)), RICH).command == "\n".join(["run it", "", *LINES])


def test_what_cannot_be_shown_in_a_chat_is_not_asked_about():
    assert for_a_chat(held("+line\n" * 10_000), RICH) is None
    assert for_a_chat(held("+A=1", may_hold_credentials=True), RICH) is None


def test_a_prompt_says_when_part_of_it_is_masked(whole):
    *_, masked, said = for_a_chat(held("export KEY=ghp_" + "a1B2c3" * 6), RICH).command.splitlines()
    assert "a1B2c3" * 2 not in masked
    whole(said)
