"""Says what would go where, on standard error, and gets a person's word for this one call."""

import select
import sys
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from ...planner.errors import Refusal
from .planner import Announcement
from .question import INSTRUCTIONS

PATIENCE_S = 120


def ask_consent(announcement: Announcement, *, given: bool, printable: Callable[[str], str]) -> str:
    """`given` is `--yes`. Piped input is no person, so `yes | ...` does not count."""

    def say(text: str, end: str = "\n") -> None:
        print(printable(text), end=end, file=sys.stderr, flush=True)

    say(_notice(announcement))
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
        say(f"\n{INSTRUCTIONS}\n\n{announcement.question.text}\n")


def _notice(announcement: Announcement) -> str:
    destination, question = announcement.destination, announcement.question
    address = urlsplit(destination.origin)
    warning = ", UNENCRYPTED" if address.scheme == "http" and not _is_loopback(address.hostname or "") else ""
    return (
        f"To:      {destination.origin}{warning} ({destination.chosen_by}, model {destination.model})\n"
        "         and nowhere else: no other provider, no redirect, no proxy\n"
        f"Payload: {announcement.payload_bytes:,} bytes: fixed instructions, the redacted request, and names "
        f"(files: {question.files}, skills: {question.skills}); no file contents\n"
        f"Budget:  {announcement.calls_left} left today"
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
