"""The one thing that the layer itself most needs of the operator. What would cut the bill is in `evals/spend`."""

import os
from collections.abc import Iterator, Sequence

from ...execution.receipts.receipt import RecordedTurn
from ...planner.guesses import GUESSES
from ...policy.settings.config import NEVER_OFFERED, Settings
from ...policy.settings.flags import Flags
from .figures import Advice, Report
from .wording import count

RECENT_TURNS = 100
_MANY_FALLBACKS = 0.2


def next_step(report: Report, recent: Sequence[RecordedTurn], settings: Settings, has_reflected: bool) -> Advice:
    """`recent` turns come newest first. `has_reflected` means that a habit was accepted within a week."""
    command, why = next(_steps(report, recent, settings, has_reflected))
    # `hermes planner` exists only once the plugin is enabled.
    return Advice(command=f"{'hermes planner' if recent else 'hermes-planner'} {command}", why=why)


def _steps(
    report: Report, recent: Sequence[RecordedTurn], settings: Settings, has_reflected: bool
) -> Iterator[tuple[str, str]]:
    if report.problem:
        yield "doctor", "the layer cannot read its own authority"
    does_harm = bool((each := report.savings.measured["model_calls"].per_turn) and each.high < 0)
    if report.paused and does_harm:
        yield "setup --undo", "the layer is paused, and briefed turns took more model calls than those held out"
    if report.paused:
        yield "resume", "the layer is paused"
    if not recent and Flags(os.environ).on("SHADOW"):
        yield "status", "no turn is on record yet; the flags take effect once Hermes restarts"
    if not recent:
        yield "setup", "no turn is on record yet"
    if (failed := sum(turn.decision == "fallback" for turn in recent)) > max(2, _MANY_FALLBACKS * len(recent)):
        yield "doctor", f"{failed} of the last {len(recent)} turns fell back"
    if "READ" not in recent[0].flags:
        avoidable = report.savings.estimated.avoidable_calls
        yield (
            "setup --read",
            f"reads would have saved {count(avoidable, 'model call')}" if avoidable else "reads are off",
        )
    if does_harm:
        yield "pause", "briefed turns take more model calls than those held out"
    for turn in recent:
        if turn.platform not in (*settings.platforms, *NEVER_OFFERED):
            yield f"setup --platform {turn.platform}", f"turns from {turn.platform} get no briefing"
    for offer in report.promotions:
        yield f"promote {offer.capability}", f"it would have saved about {count(offer.calls_saved, 'model call')}"
    for row in report.capabilities:
        # A guess can be precise enough, and still cost more than it saves.
        if row.next and not row.next.missing and row.capability not in GUESSES:
            yield f"promote {row.capability}", "its record meets the threshold"
    if has_reflected:
        yield "report --since 7d", "nothing needs you now; look again in a week"
    yield "reflect", "it learns your habits from the turns so far"
