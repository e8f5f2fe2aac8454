"""Reads what an opening's calls gave, from a live result or from the history alike, and sums it up in a digest."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from .records import short_hash
from .timestamps import Period, without_present

_CLOSING = re.compile(r"\[End of the opening: job ([\w-]+), run (\w+), calls (\d+), output (\w+)\]")
_NO_DIGEST = "unusual"


class Output(NamedTuple):
    text: str
    ok: bool
    is_whole: bool = True


class Closing(NamedTuple):
    """The last line of an opening's text. It ties a conversation to its run, then and in the history."""

    job: str
    receipt: str
    calls: int
    digest: str | None

    def __str__(self) -> str:
        output = self.digest or _NO_DIGEST
        return f"[End of the opening: job {self.job}, run {self.receipt}, calls {self.calls}, output {output}]"


def closing_in(message: str) -> Closing | None:
    for job, receipt, calls, digest in reversed(_CLOSING.findall(message)):
        return Closing(job, receipt, int(calls), None if digest == _NO_DIGEST else digest)
    return None


def output_of(tool: str, result: str) -> Output:
    try:
        fields, _ = json.JSONDecoder().raw_decode(result)  # Hermes may append hints.
        error, status = fields.get("error"), fields.get("exit_code")
    except (ValueError, AttributeError):  # A result that was too long to keep, or a guard's refusal.
        return Output(result, ok=False)
    if tool == "terminal":
        text = str(fields.get("output") or "(no output)")
        # Hermes explains grep's status for no match, but also that of a failed `git pull`, as "often normal".
        ok = not error and (status == 0 or (status == 1 and "not an error" in str(fields.get("exit_code_meaning"))))
        notes = [f"[exit code {status}]"] * (status != 0) + [f"[error: {error}]"] * bool(error)
        return Output("\n".join([text, *notes]), ok, "[OUTPUT TRUNCATED" not in text)
    if error or fields.get("success") is False:
        return Output(f"[error: {error}]", ok=False)
    if "content" in fields:
        return Output("\n".join([str(fields["content"]), *filter(None, [fields.get("hint")])]), ok=True)
    return Output(json.dumps(fields, ensure_ascii=False, sort_keys=True), ok=True)


def digest_of(output: Output, made: Period) -> str | None:
    """None for an output that is never taken as quiet."""
    text = without_present(output.text.strip(), made) if output.ok and output.is_whole else None
    return None if text is None else short_hash(text)


def combined(digests: Iterable[str | None]) -> str | None:
    """Folded from the left, so that an opening can be lengthened by the calls that followed it."""
    total = None
    for digest in digests:
        if digest is None:
            return None
        total = short_hash(total, digest) if total else digest
    return total
