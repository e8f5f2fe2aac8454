"""Finds the guessed reads that would save money if they were briefed, going by this operator's own chat.

A guess gains when it saves a model call. It costs when the agent does not use it: its text then stays in the
conversation, and is sent with every later call. Both are counted in tokens at the price of fresh input.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from ...execution.history.export import open_history
from ...execution.history.turns import History, PastTurn
from ...execution.host import Host
from ...execution.routines.jobs import Jobs
from ...execution.turn.briefing import MAX_CUT_CHARS
from ...execution.turn.planned import PlannedTurn
from ...planner.graph import Task
from ...planner.guesses import is_guess
from ...planner.records import Record
from ...policy.authority.ladder import authority_key
from ...policy.authority.thresholds import Share, pays
from ..spend.ledger import CACHE_LIFE_S, CACHED_SHARE, CHARS_PER_TOKEN
from .planning import PastPlanner, ReplayedTurn

MAX_SESSIONS, MAX_TURNS = 300, 1_000
# Hermes's system prompt and tool schemas, which every call sends before the conversation.
PROMPT_TOKENS = 12_000
FRAME_CHARS = 400
# For a search, a log or a diff, whose length only the read itself would tell.
USUAL_CHARS = 2_000


class PayingPromotion(Record):
    capability: str
    """The name that `promote` takes."""
    example: str
    """One thing that it would have read, and that the agent used."""
    turns: int
    reads: int
    used: int
    calls_saved: int
    tokens_saved: int
    tokens_wasted: int

    def lines(self) -> list[str]:
        return [
            f"hermes planner promote {self.capability}",
            f"  The agent made {self.used:,} of these {self.reads:,} reads itself, such as {self.example}.",
            f"  Briefing them saves about {self.calls_saved:,} calls, worth {self.tokens_saved:,} tokens at cached "
            f"prices. The unused ones cost {self.tokens_wasted:,}.",
        ]


def paying_promotions(home: Path, host: Host, file: Path | None = None) -> list[PayingPromotion]:
    """The promotions that would pay, best first. Raises `PlannerError` if the history cannot be read."""
    return ChatStudy(home, host, file).paying()


def promotion_lines(offers: Iterable[PayingPromotion]) -> list[str]:
    """How `setup`, `report` and `reflect` show them. Empty if there are none."""
    lines = [f"  {line}" for offer in offers for line in offer.lines()]
    return ["Reading these ahead unasked would pay, by your own conversations", *lines] if lines else []


class ChatStudy:
    """What reading ahead would have done in the latest conversations of a history."""

    def __init__(self, home: Path, host: Host, file: Path | None = None) -> None:
        self.model_calls, self.avoidable_calls = Counter[str](), Counter[str]()
        """By platform."""
        self._totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._examples: dict[str, str] = {}
        turns = History(open_history(home, file)).latest_chat(Jobs(home).is_no_run, MAX_SESSIONS, MAX_TURNS)
        if not (first := next(turns, None)):
            return
        planner, last = PastPlanner(home, host), first
        self._authority = planner.authority
        # The unused characters that each guess has left in this conversation, and the conversation's own.
        carried, chars = Counter[str](), 0
        for turn in planner.replay([first, *turns]):
            past = turn.past
            self.model_calls[past.platform] += past.model_calls
            self.avoidable_calls[past.platform] += turn.scores.avoidable_calls
            if past.starts_afresh or last.session != past.session:
                carried, chars = Counter(), 0
            is_cached = past.time is not None and last.time is not None and past.time - last.time < CACHE_LIFE_S
            for name, unused in carried.items():
                self._totals[name]["tokens_wasted"] += _price(unused, past.model_calls, is_cached)
            for name in {authority_key(task) for task in turn.planned.plan.tasks if is_guess(task)}:
                carried[name] += self._try(name, turn, chars) if self._is_open(name, past) else 0
            last, chars = past, chars + past.chars

    def paying(self) -> list[PayingPromotion]:
        offers = (
            PayingPromotion(capability=name, example=example, **{k: round(v) for k, v in self._totals[name].items()})
            for name, example in self._examples.items()
        )
        paying = (o for o in offers if pays(Share(o.used, o.reads, o.turns), o.tokens_saved, o.tokens_wasted))
        return sorted(paying, key=lambda offer: offer.tokens_wasted - offer.tokens_saved)

    def _try(self, name: str, turn: ReplayedTurn, conversation_chars: int) -> int:
        """Counts what briefing this guess would have done in the turn. Returns the characters that went unused."""
        promoted = turn.rejudged(None, rungs={name: "brief"})
        tasks = [task for task in promoted.briefable() if authority_key(task) == name and task.id not in turn.given]
        if not tasks:
            return 0
        used = [task for task in tasks if task.id not in promoted.scores.unused]
        unused_chars = sum(_chars(task, turn.planned) for task in tasks if task not in used)
        calls = promoted.scores.avoidable_calls - turn.scores.avoidable_calls
        # The call that is saved is never the turn's first, so its input would have been cached.
        saved = calls * (PROMPT_TOKENS + conversation_chars / CHARS_PER_TOKEN) * CACHED_SHARE
        wasted = _price(unused_chars, turn.past.model_calls, is_cached=False)
        counts = {"turns": 1, "reads": len(tasks), "used": len(used), "calls_saved": calls}
        for figure, amount in {**counts, "tokens_saved": saved, "tokens_wasted": wasted}.items():
            self._totals[name][figure] += amount
        if used:
            self._examples[name] = _example(used[0])
        return unused_chars

    def _is_open(self, name: str, turn: PastTurn) -> bool:
        """Whether this turn counts towards promoting the guess. A turn from before its demotion does not."""
        change = self._authority.changes.get(name)
        since = datetime.fromisoformat(change.time).timestamp() if change and change.decision == "demote" else 0
        return not self._authority.problem and self._authority.rung_of(name) != "brief" and (turn.time or 0) >= since


def _price(chars: int, calls: int, is_cached: bool) -> float:
    """The cost of sending a text with each of a turn's calls. Only the first can find the cache cold."""
    return chars / CHARS_PER_TOKEN * ((CACHED_SHARE if is_cached else 1) + CACHED_SHARE * (calls - 1))


def _chars(task: Task, planned: PlannedTurn) -> int:
    sizes = (entry.size for entry in planned.evidence.entries if entry.path == task.arguments.get("path"))
    size = next(sizes, USUAL_CHARS) if task.capability == "read_file" else USUAL_CHARS
    return FRAME_CHARS + (size if size <= planned.situation.host.briefing_limit else MAX_CUT_CHARS)


def _example(task: Task) -> str:
    about = (task.arguments.get(name) for name in ("name", "view", "path"))
    return f"{task.capability} {next((text for text in about if isinstance(text, str)), '')}".strip()
