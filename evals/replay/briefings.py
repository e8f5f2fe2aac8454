"""Counts the reads that would have been briefed in a replay, and those of them that the agent never used."""

from collections import Counter, defaultdict, deque

from ...execution.turn.holdout import FIRST_TURNS, WHILE_UNCLEAR
from ...policy.authority.ladder import CHAT, Rung, authority_key, traffic_of
from ...policy.authority.thresholds import DEMOTION_WINDOW, Share, demotion_reason
from .planning import PastPlanner, ReplayedTurn


class Briefings:
    """Counts briefed and unused reads. As when live, the ladder demotes by the held-out turns, and never promotes."""

    def __init__(self, planner: PastPlanner) -> None:
        self.briefed = self.unused = 0
        self._planner, self._turns = planner, 0
        self._demoted: dict[str, dict[str, Rung]] = defaultdict(dict)
        self._records: dict[tuple[str, str], deque[Share]] = defaultdict(lambda: deque(maxlen=DEMOTION_WINDOW))
        self._given: set[tuple[str, ...]] = set()

    def add(self, turn: ReplayedTurn) -> None:
        traffic, unused = traffic_of(turn.past.platform), turn.scores.unused
        if turn.past.starts_afresh:
            self._given.clear()
        if traffic != CHAT and turn.past.platform not in self._planner.settings.platforms:
            return
        if demoted := self._demoted[traffic]:
            turn = turn.rejudged(self._planner.authority.halt, rungs=demoted)
        subjects = {task.id: turn.subject_of(task.capability, task.arguments) for task in turn.planned.plan.tasks}
        tasks = [task for task in turn.briefable() if subjects[task.id] not in self._given]
        # A file is given once in a conversation. A log or a listing is read again each time.
        self._given |= {subjects[task.id] for task in tasks if task.capability == "read_file" and not task.refs}
        self.briefed += len(tasks)
        self.unused += sum(task.id in unused for task in tasks)
        if tasks and self._is_held_out():
            used = Counter(authority_key(task) for task in tasks if task.id not in unused)
            for name, planned in Counter(map(authority_key, tasks)).items():
                (record := self._records[traffic, name]).append(Share(used[name], planned, 1))
                if demotion_reason(Share(*map(sum, zip(*record, strict=True))), Share(), "brief"):
                    demoted[name] = "rehearse"

    def _is_held_out(self) -> bool:
        """Whether this turn is held out. Turns are picked at even steps, so that two replays agree."""
        self._turns += 1
        share = self._planner.settings.holdout
        share = WHILE_UNCLEAR * (self._turns > FIRST_TURNS) if share is None else share
        return int(self._turns * share) > int((self._turns - 1) * share)
