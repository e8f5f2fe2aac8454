"""Which guesses would pay if they were briefed, by this operator's own chat.

A guess gains when it saves a model call. It costs when the agent does not use it: its text then stays in the
conversation, and is sent with every later call. Both are counted in tokens at the price of fresh input.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from ...execution.host import Host
from ...execution.turn.briefing import MAX_CUT_CHARS
from ...execution.turn.planned import PlannedTurn
from ...planner.graph import Task
from ...planner.guesses import is_guess
from ...planner.records import Record
from ...policy.authority.thresholds import Share, pays
from ...policy.authority.unasked import authority_key
from ..spend.ledger import CACHE_LIFE_S, CACHED_SHARE, CHARS_PER_TOKEN
from .history import History, PastTurn
from .planning import PastPlanner, briefable, briefed_then, rejudged, scored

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
    """Best first, by the latest conversations of a history. Raises `PlannerError` if that cannot be read."""
    history = file or home / "state.db"
    if not file and not history.exists():
        return []
    planner = PastPlanner(home, host)
    ledger = _Ledger(planner)
    for turn, outcome in planner.plans(deque(History(history).latest_chat(MAX_SESSIONS), MAX_TURNS)):
        ledger.carry(turn)
        if isinstance(outcome, PlannedTurn):
            ledger.add(turn, outcome)
    return sorted(ledger.paying(), key=lambda offer: offer.tokens_wasted - offer.tokens_saved)


def promotion_lines(offers: Iterable[PayingPromotion]) -> list[str]:
    """How `setup`, `report` and `reflect` show them. Empty if there are none."""
    lines = [f"  {line}" for offer in offers for line in offer.lines()]
    return ["Reading these ahead unasked would pay, by your own conversations", *lines] if lines else []


class _Ledger:
    def __init__(self, planner: PastPlanner) -> None:
        self._authority = planner.authority
        self._totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._examples: dict[str, str] = {}
        self._carried: Counter[str] = Counter()
        """The unused characters that each guess has left in this conversation."""
        self._conversation_chars = 0
        self._last: PastTurn | None = None

    def carry(self, turn: PastTurn) -> None:
        """Charges each guess for what it left in the conversation before this turn."""
        last, self._last = self._last, turn
        if turn.starts_afresh or not last or last.session != turn.session:
            self._carried, self._conversation_chars = Counter(), 0
            return
        self._conversation_chars += last.chars
        is_cached = turn.time is not None and last.time is not None and turn.time - last.time < CACHE_LIFE_S
        for name, chars in self._carried.items():
            self._totals[name]["tokens_wasted"] += _price(chars, turn.model_calls, is_cached)

    def add(self, turn: PastTurn, outcome: PlannedTurn) -> None:
        names = {authority_key(task) for task in outcome.plan.tasks if is_guess(task)}
        for name in (name for name in names if self._is_open(name, turn)):
            promoted, given = rejudged(outcome, None, rungs={name: "brief"}), briefed_then(turn, outcome)
            tasks = [task for task in briefable(promoted) if authority_key(task) == name and task.id not in given]
            if not tasks:
                continue
            scores = scored(turn, promoted)
            used = [task for task in tasks if task.id not in scores.unused]
            unused_chars = sum(_chars(task, outcome) for task in tasks if task not in used)
            calls = scores.avoidable_calls - scored(turn, outcome).avoidable_calls
            # The call that is saved is never the turn's first, so its input would have been cached.
            resent = PROMPT_TOKENS + self._conversation_chars / CHARS_PER_TOKEN
            gains = {"turns": 1, "reads": len(tasks), "used": len(used), "calls_saved": calls}
            prices = {
                "tokens_saved": calls * resent * CACHED_SHARE,
                "tokens_wasted": _price(unused_chars, turn.model_calls, is_cached=False),
            }
            for figure, amount in {**gains, **prices}.items():
                self._totals[name][figure] += amount
            self._carried[name] += unused_chars
            if used:
                self._examples[name] = _example(used[0])

    def paying(self) -> Iterable[PayingPromotion]:
        for name, example in self._examples.items():
            figures = {figure: round(amount) for figure, amount in self._totals[name].items()}
            offer = PayingPromotion(capability=name, example=example, **figures)
            if pays(Share(offer.used, offer.reads, offer.turns), offer.tokens_saved, offer.tokens_wasted):
                yield offer

    def _is_open(self, name: str, turn: PastTurn) -> bool:
        """What came before a demotion does not count towards undoing it."""
        change = self._authority.changes.get(name)
        since = datetime.fromisoformat(change.time).timestamp() if change and change.decision == "demote" else 0
        return not self._authority.problem and self._authority.rung_of(name) != "brief" and (turn.time or 0) >= since


def _price(chars: int, calls: int, is_cached: bool) -> float:
    """Of sending a text with each of a turn's calls. Only the first can find the cache cold."""
    return chars / CHARS_PER_TOKEN * ((CACHED_SHARE if is_cached else 1) + CACHED_SHARE * (calls - 1))


def _chars(task: Task, outcome: PlannedTurn) -> int:
    sizes = (entry.size for entry in outcome.evidence.entries if entry.path == task.arguments.get("path"))
    size = next(sizes, USUAL_CHARS) if task.capability == "read_file" else USUAL_CHARS
    return FRAME_CHARS + (size if size <= outcome.situation.host.briefing_limit else MAX_CUT_CHARS)


def _example(task: Task) -> str:
    about = (task.arguments.get(name) for name in ("name", "view", "path"))
    return f"{task.capability} {next((text for text in about if isinstance(text, str)), '')}".strip()
