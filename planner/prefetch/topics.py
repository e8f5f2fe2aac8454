"""Adds the reads of logs, the machine, Hermes's state, skills and git to what the rules for files have planned.

Where those took "the gateway log" for `gateway.py`, or left "how much disk" to the agent's shell, these reads take the
place of their tasks.
"""

import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..draft import MAX_WORDS_CHARS
from ..evidence import CLOSE_SKILL, scores
from ..graph import Plan, Task, merge
from ..language.file_format import lowered
from ..language.name_forms import is_log
from ..language.parser import Parsed
from ..language.quoting import Span, overlap
from ..language.topic_words import Phrase
from ..validation import MAX_TASKS
from .skills import best_skill
from .topic_reads import LOG, RANKED, SKILL, skill_reads, topic_reads, topics_of
from .workspace import Workspace

SHORT_REQUEST_CHARS = 300
MAX_READS = 8
# A log up to this size is given whole, like any other file.
SMALL_LOG_BYTES = 8_000
_NO_SUBJECT = frozenset({"small", "ask", "when", "and"})


class Asked(NamedTuple):
    read: Task
    span: Span
    """The words that ask for it."""


def with_topics(plan: Plan, parsed: Parsed, workspace: Workspace) -> Plan:
    is_short = len(workspace.text) <= SHORT_REQUEST_CHARS
    asked = [*_skills(parsed.sentences, workspace), *_long_logs(plan, workspace)]
    for phrases in (*parsed.sentences, *parsed.plain_sentences):
        asked += _topics(phrases, workspace, is_short)
    asked += list(_earlier_parts(plan, asked, workspace))
    asked = [one for one in _distinct(asked) if not _is_given_already(one.read, plan, workspace)][:MAX_READS]
    return _laid_over(plan, asked, workspace.words)


def _span(phrase: Phrase) -> Span:
    return phrase.words[0].start, phrase.words[-1].end


def _topics(phrases: list[Phrase], workspace: Workspace, is_short: bool) -> Iterator[Asked]:
    """The reads that each clause asks for, and what only the whole sentence does, as in "check disk and memory"."""
    sentence, *clauses = phrases
    found: set[str] = set()
    for phrase in () if "never" in sentence.classes else (*clauses, sentence):
        topics = [] if "dont" in phrase.classes else list(dict.fromkeys(topics_of(phrase, is_short)))
        span = _span(phrase)
        if phrase is sentence and clauses:
            topics, span = [topic for topic in topics if topic not in found], _span(clauses[-1])
        yield from (Asked(read, span) for topic in topics for read in topic_reads(workspace, topic, phrase))
        found.update(topics, ["crash"] * ("log" in topics))


def _skills(sentences: list[list[Phrase]], workspace: Workspace) -> list[Asked]:
    clauses = [phrase for phrases in sentences for phrase in phrases[1:] or phrases]
    asked = [
        Asked(read, _span(one)) for one in clauses if "dont" not in one.classes for read in skill_reads(workspace, one)
    ]
    # A habit knows better than a ranking does which skill is meant.
    is_open = not asked and not workspace.facts("recipe")
    if is_open and workspace.facts("skill") and not any(one.having("skill") for one in clauses):
        words = (word for one in clauses if "dont" not in one.classes for word in one.words)
        # Words that touch are joined again, as Chinese is ranked by pairs of characters.
        said, reached = "", 0
        for word in (word for word in words if word.classes.isdisjoint(_NO_SUBJECT)):
            said, reached = said + " " * (word.start > reached) + word.text, word.end
        skills = tuple((fact.text, fact.detail) for fact in workspace.facts("skill"))
        # The whole request was embedded, with whatever it rules out.
        closeness = {} if any("dont" in one.classes for one in clauses) else scores(workspace.evidence, CLOSE_SKILL)
        if said and (name := best_skill(said, skills, closeness)):
            asked = [Asked(RANKED.read("skill_view", name=name), (0, 0))]
    return [one for one in asked if one.read.arguments["name"] not in workspace.texts("loaded_skill")]


def _long_logs(plan: Plan, workspace: Workspace) -> Iterator[Asked]:
    """Reads the end of each long log that the plan would read from the top, where it is of no use."""
    for task in plan.tasks:
        path = task.arguments.get("path")
        is_from_the_top = task.capability == "read_file" and not task.needs and "limit" not in task.arguments
        if is_from_the_top and isinstance(path, str) and is_log(path) and workspace.size_of(path) > SMALL_LOG_BYTES:
            yield Asked(LOG.read("read_log", path=path), (0, 0))


def _earlier_parts(plan: Plan, asked: list[Asked], workspace: Workspace) -> Iterator[Asked]:
    """Reads the earlier part of each log that has just been rotated."""
    parts = {fact.text: fact.detail for fact in workspace.facts("rotated_log")}
    whole = (task for task in plan.tasks if task.capability == "read_file" and not task.needs)
    for read, span in (*asked, *(Asked(LOG.read("read_log", **task.arguments), (0, 0)) for task in whole)):
        is_its_end = read.capability == "read_log" and "limit" not in read.arguments
        if is_its_end and (part := parts.get(str(read.arguments["path"]))):
            yield Asked(read.model_copy(update={"arguments": read.arguments | {"path": part}}), span)


def _distinct(asked: list[Asked]) -> list[Asked]:
    """Of two reads of one thing, the one that says more about what is wanted."""
    chosen: dict[object, Asked] = {}
    for one in asked:
        arguments = one.read.arguments
        subject = [arguments.get(name) for name in ("path", "view", "job_id")]
        key = (one.read.capability, arguments.get("part") or arguments.get("name"), *subject)
        if key not in chosen or len(arguments) > len(chosen[key].read.arguments):
            chosen[key] = one
    return list(chosen.values())


def _is_given_already(read: Task, plan: Plan, workspace: Workspace) -> bool:
    """Whether the plan covers a log already: it is small and read whole, held, or read by lines or words."""
    if read.capability != "read_log":
        return False
    path = str(read.arguments["path"])
    reads = [task for task in plan.tasks if task.capability == "read_file" and task.arguments.get("path") == path]
    is_small = workspace.size_of(path) <= SMALL_LOG_BYTES
    searches = [task for task in plan.tasks if task.capability == "search_files" and task.arguments.get("path") == path]
    if "lines" not in read.arguments and any(map(_seeks_given_words, searches)):
        return True
    return path in plan.known or any(is_small or "limit" in task.arguments for task in reads)


def _seeks_given_words(task: Task) -> bool:
    """Whether a task searches for the user's own words, and not for the usual words for trouble."""
    return task.arguments.get("target") == "content" and "|" not in str(task.arguments.get("pattern"))


def _laid_over(plan: Plan, asked: list[Asked], text: str) -> Plan:
    if not asked and all(task.capability != "skill_view" for task in plan.tasks):
        return plan
    spans = {task.id: _place_of(task, text) for task in plan.tasks}
    added: list[Task] = []
    replaced: dict[str, list[Task]] = {task.id: [] for task in plan.tasks if task.capability == "skill_view"}
    for number, (read, span) in enumerate(asked):
        # "Restart it and check the log" asks for the log as it is afterwards.
        writes = (task.id for task in plan.tasks if task.effect == "write" and 0 < spans[task.id][1] <= span[0])
        needs, words = () if read.capability == "skill_view" else tuple(writes), text[slice(*span)][:MAX_WORDS_CHARS]
        new = read.model_copy(update={"id": f"topic{number}", "needs": needs, "words": words})
        added.append(new)
        for task in plan.tasks:
            if read.rule_id != RANKED.id and _gives_way(task, new, overlap(span, spans[task.id]), text):
                replaced.setdefault(task.id, []).append(new)
    kept = list(_without(plan.tasks, replaced))
    # The order is the briefing's order of priority, and a skill comes whole or not at all.
    tasks = sorted([*kept, *added[: MAX_TASKS - len(kept)]], key=lambda task: task.rule_id != SKILL.id)
    there = {task.id for task in tasks}
    tasks = [task.model_copy(update={"needs": tuple(filter(there.__contains__, task.needs))}) for task in tasks]
    missing = () if any(new.rule_id != RANKED.id for new in added) and not kept else plan.missing
    return merge([Plan(tasks=tuple(tasks), missing=missing, known=plan.known)])


def _place_of(task: Task, text: str) -> Span:
    start = lowered(text).find(lowered(task.words)) if task.words else -1
    return (start, start + len(task.words)) if start >= 0 else (0, 0)


def _gives_way(task: Task, new: Task, has_the_same_words: bool, text: str) -> bool:
    path = task.arguments.get("path")
    if task.effect != "read" or task.capability not in ("terminal", "read_file", "search_files", "skills_list"):
        return False
    if new.capability == "read_log" and path == new.arguments["path"]:
        return not _seeks_given_words(task)
    is_another_log = new.capability == "read_log" and task.capability == "read_file" and is_log(str(path))
    if not has_the_same_words or is_another_log:
        return False
    name = posixpath.basename(path).lower() if isinstance(path, str) else ""
    if new.capability in ("hermes_log", "hermes_script") and name.startswith(str(new.arguments["name"]).lower()):
        return True
    if new.capability == "skill_view":
        return task.capability == "skills_list" or (task.capability == "read_file" and name not in text.lower())
    return task.capability == "terminal" or len(name) < 2 or name not in text.lower() or "." not in name


def _without(tasks: Iterable[Task], replaced: dict[str, list[Task]]) -> Iterator[Task]:
    """Drops the replaced tasks and those that use their hits. What needed one needs those in its place."""
    for task in tasks:
        if any(ref.task in replaced for ref in task.refs.values()):
            replaced.setdefault(task.id, [])
        if task.id not in replaced:
            instead = (new.id for need in task.needs for new in replaced.get(need, ()) if not new.needs)
            yield task.model_copy(update={"needs": tuple(dict.fromkeys([*task.needs, *instead]))})
