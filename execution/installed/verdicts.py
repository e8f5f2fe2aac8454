"""Hermes's own verdicts on a command and on a scheduled run's answer, so that we keep no rules of our own for them."""

from typing import NamedTuple

from . import internals


class Objection(NamedTuple):
    text: str
    is_final: bool
    """Whether Hermes refuses the command even if a person approves it."""


def objection_to(command: str) -> Objection | None:
    """What Hermes has against a shell command. A Hermes that cannot be asked objects to every one."""
    try:
        if (found := internals.detect_hardline(command))[0]:
            return Objection(f"Hermes will refuse it as dangerous, even if approved: {found[-1]}", True)
        if rule := internals.match_deny_rule(command):
            cause = f"it matches your rule {rule!r} in approvals.deny"
            return Objection(f"Hermes will refuse it, even if approved: {cause}", True)
        found = internals.detect_dangerous(command)
    except internals.Missing as error:
        return Objection(str(error), True)
    return Objection(f"Hermes flags it as dangerous: {found[-1]}", False) if found[0] else None


def is_silence(answer: str) -> bool:
    """Whether Hermes delivers nothing of a scheduled run's answer. If it cannot be asked, only `[SILENT]` counts."""
    try:
        return answer.strip() == "[SILENT]" or bool(internals.is_cron_silence(answer))
    except internals.Missing:
        return False
