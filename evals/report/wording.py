"""The report's figures in words, the same in the terminal and on the page."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ...execution.read.catalog import NEVER_SCORED
from ...execution.turn.holdout import FIRST_TURNS, TURNS_PER_ARM
from ...policy.authority.ladder import is_unasked_read
from ..spend.bill import Cost
from ..spend.ledger import CHARS_PER_TOKEN
from ..spend.wording import amount
from ..spend.wording import count as count
from .build import Report
from .capabilities import CapabilityFigures, Rate, Recall
from .savings import Amount, EstimatedSavings, HoldoutComparison
from .turns import FirstReads, Miss

# Fewer turns leave an interval too wide to act on.
FEW_TURNS = 10
MAX_CAPABILITIES = 20
NO_TURNS = "No turns on record for this period. Hermes leaves a receipt for each while HERMES_PLANNER_SHADOW=1 is set."
KINDS = {
    "brief": "briefed",
    "holdout": "held out",
    "rehearse": "rehearsed",
    "shadow": "shadow",
    "fallback": "fell back",
}
LATENCIES = {"shadow": "Turns without reads", "reading": "Turns with reads", "fallback": "Fallbacks"}
CAUSES = {
    "deadline": "the deadline passed",
    "config": "a broken settings file",
    "request": "an unusable request or directory",
    "plan": "an invalid plan",
    "worker": "the read worker failed",
    "busy": "no read worker was ready",
    "receipts": "no receipt could be written",
    "error": "an unexpected error",
    "resting": "the circuit breaker was open after repeated failures",
    "interrupted": "the user broke off",
}
FIRST_READS = "Reads that open your turns"
ABOUT_FIRST_READS = (
    "Covered: the layer briefed them, or planned them and could have. A turn can open with several kinds."
)
_READS = {
    "read_file": "files",
    "search_files": "searches and listings",
    "read_log": "logs",
    "hermes_log": "Hermes's logs",
    "hermes_script": "jobs' scripts",
    "list_jobs": "the list of jobs",
    "job_output": "a job's output",
    "machine_state": "the machine",
    "git_state": "git",
    "skill_view": "skills",
    "session_search": "earlier conversations",
    "terminal": "other shell commands",
}
ABOUT_SCORES = (
    "Precision: planned tasks that the agent also did, where it got no briefing. Recall: the agent's calls that a plan "
    "foresaw. The true share is in the likely range 19 times in 20. "
    "A name with a colon is one kind of read that nobody asked for; it has its own rung."
)
_WHERE_GATED = {"act": "held if gated"}
READ_IS_OFF = "READ is off, so every read is only planned and recorded, whatever its rung."
ABOUT_ASSUMED = "Counts each briefed read that was not repeated as a foreseen call, so it is an upper estimate."
ABOUT_ESTIMATE = (
    "Assumes one call saved in each briefed turn that read nothing again and did not begin with another look at files. "
    f"A briefing costs a token for {CHARS_PER_TOKEN} characters, on each call of its turn."
)


def period(report: Report) -> str:
    if not report.turns:
        return NO_TURNS
    first, last = min(report.days), max(report.days)
    return f"{count(report.turns, 'turn')}, {first if first == last else f'{first} to {last}'} (UTC)"


def verdict(report: Report) -> list[tuple[str, str]]:
    """Says what the layer has saved and cost. `report --details` begins with this."""
    saved, cost, jobs = report.balance.saved, report.balance.cost, report.balance.calls_saved_by_jobs
    parts = [count(saved.calls, "model call"), *([f"{_seconds(saved.seconds)} of waiting"] if saved.seconds else [])]
    gain = f"about {', '.join(parts)} and {_price(saved)}" + (f" ({jobs:,} calls by scheduled jobs)" if jobs else "")
    paid = f" and {_price(cost)} for briefings, with the later turns that carry them" if cost.tokens else ""
    step = report.next_step
    return [
        ("Saved", gain if saved.calls > 0 else "nothing so far"),
        ("Cost", f"{_seconds(cost.seconds)} added to {count(report.turns, 'turn')}{paid}"),
        ("Next", f"`{step.command}`: {step.why}" if step else ""),
    ]


def about_the_layer(report: Report) -> Iterator[str]:
    """The lines about the layer itself that belong on the first screen."""
    if (calls := report.balance.saved.calls - report.balance.calls_saved_by_jobs) > 0:
        yield f"Reading ahead has saved about {count(calls, 'model call')}."
    if (step := report.next_step) and (not report.remedies or step.command.endswith(("doctor", "pause", "--undo"))):
        yield f"Next: `{step.command}`, since {step.why}."


def _price(figures: Amount) -> str:
    return amount(Cost(usd=figures.usd, weight=figures.tokens))


def _seconds(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:,.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.{1 if seconds < 10 else 0}f} s"


def rung(report: Report, stored: str) -> str:
    """The rung to show. One that the flags keep out of reach is not shown as if it were in force."""
    return "shadow" if stored in ("rehearse", "brief") and not report.reads_are_on else _WHERE_GATED.get(stored, stored)


def cause(stored: str) -> str:
    """The name to show for a fallback's cause. Receipts keep the released name for an open circuit breaker."""
    return "breaker" if stored == "resting" else stored


def halt(report: Report) -> str | None:
    return (report.problem or "The layer is paused; `resume` ends that.") if report.paused else None


def share(figure: Rate) -> str:
    if figure.low is None or figure.high is None:
        return "no data"
    if figure.turns < FEW_TURNS:
        return f"{figure.hits} of {figure.total}, too little data"
    return f"{figure.hits:,} of {figure.total:,} (likely {100 * figure.low:.0f}–{figure.high:.0%})"


def score(row: CapabilityFigures, kind: Literal["precision", "recall"]) -> str:
    """A capability's precision or recall in words, or why it will never have one."""
    name, figure = row.capability, getattr(row, kind)
    if name in NEVER_SCORED and not figure.total:
        return "never scored"
    if kind == "recall" and is_unasked_read(name):
        return f"see {name.partition(':')[0]}"
    return f"{share(figure)}*" if isinstance(figure, Recall) and figure.assumed else share(figure)


def is_idle(row: CapabilityFigures) -> bool:
    """Whether a capability has nothing to show: no scores, and no higher rung."""
    return not (row.precision.total or row.recall.total or row.next or row.note)


def next_rung(row: CapabilityFigures) -> str:
    step = row.next
    if not step:
        return row.note or "at the highest rung for a read"
    needs = f"for {step.rung} it needs {' and '.join(step.missing)}"
    ready = f"its record meets the threshold for {step.rung}: run `promote {row.capability}`"
    return "; ".join(filter(None, [row.note, needs if step.missing else ready]))


def estimated(figures: EstimatedSavings) -> list[tuple[str, str]]:
    rows = [("Briefed turns", count(figures.briefed_turns))]
    if figures.briefed_turns:
        rows.append(("Model calls saved", count(figures.model_calls)))
        if tokens := figures.tokens:
            rows.append(("Input tokens of those calls", count(tokens.gross)))
            rows.append(("Less the briefings' own cost", count(tokens.briefing_cost)))
        rows.append(("Input tokens saved, net", count(tokens.net) if tokens else "unknown: no usage was reported"))
    if figures.avoidable_calls:
        rows.append(("Calls avoidable in unbriefed turns", count(figures.avoidable_calls)))
    return rows


def measured(comparison: HoldoutComparison, digits: int) -> str:
    briefed, held = comparison.briefed_turns, comparison.holdout_turns
    arms = f"{count(briefed, 'turn')} drawn to be briefed and {count(held)} held out"
    if not (each := comparison.per_turn):
        if briefed or held:
            return f"too little data: {arms}, and each arm needs {TURNS_PER_ARM}"
        return f"not measured: no turn has been held out, which by default starts after {FIRST_TURNS} briefed ones"
    saved, low, high = (f"{value:,.{digits}f}" for value in (each.saved, each.low, each.high))
    finding = f"{saved} saved per turn ({low} to {high}), from {arms}"
    if each.low > 0:
        return finding
    return f"{finding}; {'briefing costs more' if each.high < 0 else 'no clear difference'}"


def miss(row: Miss) -> str:
    what = f"{row.capability} {row.subject}".strip()
    return f"{what}: {'planned, and not done' if row.kind == 'unused' else 'done, and not planned'}"


def first_read_rows(kinds: Sequence[FirstReads]) -> Iterator[tuple[str, str, str, str]]:
    """The table of the reads that turns began with, headings first."""
    yield "Kind", "Capability", "Turns", "Covered"
    for kind in kinds[:MAX_CAPABILITIES]:
        name = "".join(filter(str.isprintable, kind.capability[:40]))
        yield _READS.get(name, "other"), name, f"{kind.turns:,}", f"{kind.covered:,} ({kind.covered / kind.turns:.0%})"


def milliseconds(value: float) -> str:
    return f"{value:,.{1 if value < 10 else 0}f} ms"
