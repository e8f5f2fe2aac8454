"""Adds a notice to a scheduled run's answer. The job's own delivery is the one way known to reach its person."""

from typing import Any

from ..installed import internals
from ..installed.verdicts import is_silence


def with_notice(notice: str, response_text: str, **others: Any) -> str:
    """The answer with the notice added.

    It fires `transform_llm_output` again, and the caller must then give nothing.
    """
    # Hermes takes the first plugin's answer, and another plugin's may be a scrubbed one.
    answers = internals.invoke_hook("transform_llm_output", response_text=response_text, **others)
    answer = next((answer for answer in answers if answer and isinstance(answer, str)), response_text)
    return notice if is_silence(answer) else f"{answer}\n\n{notice}"
