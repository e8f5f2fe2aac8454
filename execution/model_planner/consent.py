"""Says what would go where, on standard error, and gets a person's word for this one call."""

import select
import sys
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from ...planner.errors import Refusal
from ..installed.provider import Destination
from .question import INSTRUCTIONS, Question

PATIENCE_S = 120


def ask_consent(
    destination: Destination, question: Question, size: int, left: int, given: bool, printable: Callable[[str], str]
) -> str:
    """Says how a person agreed, or refuses. `given` is `--yes`. Piped input is no person, so does not count."""

    def say(text: str, end: str = "\n") -> None:
        print(printable(text), end=end, file=sys.stderr, flush=True)

    address = urlsplit(destination.origin)
    warning = ", UNENCRYPTED" if address.scheme == "http" and not _is_loopback(address.hostname or "") else ""
    say(
        f"To:      {destination.origin}{warning} ({destination.chosen_by}, model {destination.model})\n"
        "         and nowhere else: no other provider, no redirect, no proxy\n"
        f"Payload: {size:,} bytes: fixed instructions, the redacted request, and names "
        f"(files: {question.files}, skills: {question.skills}); no file contents\n"
        f"Budget:  {left} left today"
    )
    if given:
        return "--yes"
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise Refusal("nothing was sent: there is no terminal to ask at; to consent in a script, add --yes")
    while True:
        say("Send it? [y]es, [N]o, [s]how the text: ", end="")
        if not select.select([sys.stdin], [], [], PATIENCE_S)[0]:
            raise Refusal(f"nothing was sent: nobody answered within {PATIENCE_S} s")
        answer = sys.stdin.readline().strip().lower()
        if answer in ("y", "yes"):
            return "terminal"
        if answer not in ("s", "show"):
            raise Refusal("nothing was sent: consent was not given")
        say(f"\n{INSTRUCTIONS}\n\n{question.text}\n")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
