"""Collects the tasks that the rules plan for a request, and defines what a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from .capabilities.agent_only import AGENT_ONLY
from .capabilities.record import Effect, Risk
from .graph import Argument, Plan, Ref, Task, ancestors, merge, reduced
from .guesses import GUESSES, is_guess
from .intent import roles
from .language.clause import Clause
from .language.note_mentions import NoteMentions
from .prefetch.ruled_out import RuledOut
from .prefetch.workspace import Workspace
from .validation import MAX_TASKS

NAMED = "named-in-the-request"
MAX_READS = 32
MAX_WORDS_CHARS = 120
MAX_GOAL_CHARS = 200
MAX_QUERY_CHARS = 200
MAX_MISSING = 5


@dataclass(frozen=True)
class Rule:
    id: str
    """Rungs, track records and receipts are stored under it, so it never changes."""
    reason: str
    """Shown for each task that it plans, and free to be reworded."""
    apply: Callable[[Clause, "Draft"], None]


def rule(id: str, reason: str) -> Callable[[Callable[[Clause, "Draft"], None]], Rule]:
    return lambda apply: Rule(id, reason, apply)


@dataclass
class Work:
    """What one clause is about, and what was planned for it."""

    files: list[str] = field(default_factory=list)
    search: str | None = None
    """The task that finds its files, where they have no names yet."""
    tasks: list[str] = field(default_factory=list)
    on_files: bool = False
    done: bool = False
    """A rule has planned its action, so no other need try."""


def _protected(clauses: list[Clause]) -> set[str]:
    """Files after "except", or after "don't" and a verb of writing."""
    return {
        entry.path
        for clause in clauses
        for name in clause.named("path")
        if clause.role(name) == "except"
        or (clause.mood == "forbidden" and clause.verb and clause.verb.means("edit", "create"))
        for entry in name.entries
    }


class Draft:
    def __init__(self, workspace: Workspace, clauses: list[Clause], notes: NoteMentions) -> None:
        self.workspace, self.notes = workspace, notes
        self.whole = Clause(workspace.words, (0, len(workspace.words)), [], [])
        self.clauses = clauses
        self.tasks: dict[str, Task] = {}
        self.known: list[str] = []
        self.missing: list[str] = []
        self.ruled_out = RuledOut(clauses, workspace)
        self.protected = _protected(clauses)
        self.written: dict[str, str] = {}
        """From a path to the task that writes it."""
        self.earlier = Work()
        """The latest clause that came to anything."""
        self.work = Work()
        self.history: list[tuple[Clause, Work, Work]] = []
        """Each clause so far, with what it came to and the `earlier` that it saw."""
        self._rule_id = self._reason = self._words = ""

    def apply(self, rules: Iterable[Rule], clause: Clause) -> None:
        """Applies each rule in turn, until one has planned the clause's action."""
        self._words = clause.text[:MAX_WORDS_CHARS]
        for rule in rules:
            if self.work.done or len(self.tasks) >= MAX_TASKS:
                break
            self._rule_id, self._reason = rule.id, rule.reason
            rule.apply(clause, self)
        self.history.append((clause, self.work, self.earlier))
        if self.work.tasks or self.work.files:
            self.earlier = self.work
        self.work = Work()

    def guess(self, rule_id: str, reason: str) -> None:
        """Marks the rest of what the current rule plans as a guess, which goes under this name."""
        self._rule_id, self._reason = rule_id, reason

    def add(
        self,
        capability: str,
        arguments: dict[str, Argument],
        needs: Iterable[str] = (),
        risks: Iterable[Risk] = (),
        effect: Effect | None = None,
    ) -> str:
        """Adds a task unless it is planned already, and returns its id."""
        arguments = {name: value for name, value in arguments.items() if value is not None}
        effect = (AGENT_ONLY[capability].effect or effect or "write") if capability in AGENT_ONLY else "read"
        wanted = set(needs)
        twin = self._twin(capability, arguments, wanted)
        id = twin or f"t{len(self.tasks) + 1}"
        if not twin:
            wanted |= {value.task for value in arguments.values() if isinstance(value, Ref)}
            self.tasks[id] = Task(
                id=id,
                capability=capability,
                arguments=arguments,
                effect=effect,
                needs=tuple(sorted(wanted, key=lambda need: int(need[1:]))),
                risks=tuple(risks),
                rule_id=self._rule_id,
                reason=self._reason,
                words=self._words,
            )
        elif is_guess(self.tasks[id]) and f"{capability}:{self._rule_id}" not in GUESSES:
            self.tasks[id] = self.tasks[id].model_copy(update={"rule_id": self._rule_id, "reason": self._reason})
        self.work.tasks.append(id)
        return id

    def _twin(self, capability: str, arguments: dict[str, Argument], needs: set[str]) -> str | None:
        """The id of an equal task that is planned already, unless the new one must wait for something more."""
        for task in self.tasks.values():
            if task.capability == capability and task.arguments == arguments:
                unseen = needs - ancestors({id: one.needs for id, one in self.tasks.items()}, task.id) - {task.id}
                # Among reads, the order makes no difference.
                if not unseen or all(self.tasks[id].effect == "read" for id in (task.id, *unseen)):
                    return task.id
        return None

    def read(self, path: str, needs: Iterable[str] = (), window: tuple[int, int] | None = None) -> None:
        """Plans a file's read, unless the conversation holds it unchanged or the agent has just written it."""
        needs = [*needs, *filter(None, [self.written.get(path)])]
        self.work.on_files = True
        is_held = self.workspace.holds(path) or (self.workspace.was_just_written(path) and not window)
        if is_held and all(self.tasks[need].effect != "write" for need in needs):
            self.known.append(path)
        elif self.count("read_file") < MAX_READS:
            offset, limit = window or (None, None)
            self.add("read_file", {"path": path, "offset": offset, "limit": limit}, needs)

    def count(self, capability: str) -> int:
        return sum(task.capability == capability for task in self.tasks.values())

    def reads_of(self, path: str) -> list[str]:
        """The planned reads of a file. None count once a task writes it."""
        reads = (task for task in self.tasks.values() if task.capability == "read_file" and path not in self.written)
        return [task.id for task in reads if task.arguments["path"] == path]

    def after(self, clause: Clause) -> list[str]:
        """What a clause waits for because the request puts it afterwards."""
        return list(self.earlier.tasks) if clause.follows else []

    @cached_property
    def names_a_file(self) -> bool:
        return any(map(roles.files, self.clauses))

    def plan(self) -> Plan:
        """The finished plan. Named files go first, since its order is the briefing's order of priority."""
        tasks = sorted(reduced(list(self.tasks.values())), key=lambda task: task.rule_id != NAMED or bool(task.needs))
        missing = tuple(dict.fromkeys(self.missing))[:MAX_MISSING]
        return merge([Plan(tasks=tuple(tasks[:MAX_TASKS]), missing=missing, known=tuple(self.known))])
