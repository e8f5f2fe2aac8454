"""Which classes of words ask for which topic, and the reads that answer it, given what the evidence says is there."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..evidence import Fact
from ..graph import Argument, Task
from ..language.topic_words import Phrase, TaggedWord, key_of
from .workspace import Workspace

_ANYWHERE = frozenset({"small", "ask", "when", "and", "why", "search"})
_MACHINE = "machine amount hog health slow disk space ram memory cpu uptime processes"
_PROGRAM = "bot app hermes gateway service program_file"
_A_PROGRAM = _PROGRAM.replace(" ", "|")
_LOGS = f"{_PROGRAM} agent own machine log log_file log_stem end lines trouble crash stopped"
_JOBS = "cron job jobs task job_name job_word ran manage trouble crash stopped running health own hermes amount lines"
_GIT = "git place uncommitted changes diff review commit commits commit_message branch health path end"
MAX_LOGS = 2
MAX_LINES = 500
_OWN_LOGS: tuple[str, ...] = ("gateway", "agent")
_MACHINE_PARTS = {
    "disk": ("disk",),
    "memory": ("memory",),
    "load": ("load",),
    "processes": ("processes",),
    "clock": ("clock",),
    "health": ("load", "memory", "disk"),
    "slow": ("load", "memory", "disk", "processes"),
}
_GIT_VIEWS = {
    "status": ("status",),
    "changes": ("status", "diff"),
    "commit": ("status", "diff"),
    "diff": ("diff",),
    "commits": ("log",),
    "branch": ("branch",),
}
_key_of = lru_cache(maxsize=1 << 14)(key_of)


class Pattern(NamedTuple):
    topic: str
    needs: str
    """Classes that must all be there. `a|b` is either."""
    allows: str
    """The classes that fit beside them."""
    others: int = 0
    """How many words may be of no such class, if the phrase asks for something. A remark gets a third."""

    def fits(self, phrase: Phrase, is_short: bool) -> bool:
        """Whether a phrase asks for this topic. In a long request, everyday words are about what stands around them."""
        if not all(phrase.classes.intersection(either.split("|")) for either in self.needs.split()):
            return False
        fitting = _ANYWHERE.union(self.allows.split(), self.needs.replace("|", " ").split())
        others = sum(word.classes.isdisjoint(fitting) for word in phrase.words)
        asks = not phrase.classes.isdisjoint({"ask", "question", "mend"})
        return others <= (self.others if asks else self.others // 3) and (is_short or (self.others > 0 and asks))


PATTERNS = (
    Pattern("disk", "disk", _MACHINE, 3),
    Pattern("disk", "space amount|hog|health|machine|ram|memory|cpu", _MACHINE),
    Pattern("disk", "drive ask|amount|hog|health", _MACHINE),
    Pattern("disk", "drive amount|hog", _MACHINE, 2),
    Pattern("memory", "ram", f"{_MACHINE} drive {_PROGRAM}", 2),
    Pattern("memory", "memory amount|hog|health|machine|disk|drive|cpu", f"{_MACHINE} drive {_PROGRAM}"),
    Pattern("memory", "memory machine", f"{_MACHINE} drive {_PROGRAM}", 1),
    Pattern("load", "cpu|uptime", f"{_MACHINE} drive running {_PROGRAM}", 2),
    Pattern("health", "machine health", "running"),
    Pattern("slow", "machine slow", f"{_MACHINE} {_PROGRAM}"),
    Pattern("processes", "processes", f"{_MACHINE} {_PROGRAM} running", 1),
    Pattern("processes", "hog cpu|ram|memory", f"{_MACHINE} {_PROGRAM}"),
    Pattern("processes", f"running {_A_PROGRAM}|machine ask|question", "health process"),
    Pattern("processes", "running service|program_file|hermes|gateway", _PROGRAM, 2),
    Pattern("processes", "process running|hog", f"{_MACHINE} {_PROGRAM}", 1),
    Pattern("clock", "clock", "machine"),
    Pattern("date", "date", "machine clock"),
    Pattern("log", "log_file trouble|crash|end", _LOGS, 6),
    Pattern("log", "log_file ask", _LOGS, 0),
    Pattern("log", "log ask|trouble|end|bot|app|hermes|gateway|log_stem", _LOGS),
    Pattern("log", "log trouble|crash|hermes|gateway|log_stem", _LOGS, 3),
    Pattern("crash", f"crash {_A_PROGRAM}", f"{_LOGS} running", 1),
    Pattern("crash", f"why stopped|trouble {_A_PROGRAM}", f"{_LOGS} running"),
    Pattern("crash", "ask trouble bot|app|hermes|gateway|service", "running end"),
    Pattern("jobs", "cron", _JOBS, 3),
    Pattern("jobs", "job|jobs|task job_name|job_word", _JOBS, 2),
    Pattern("jobs", "job|jobs ran|trouble", _JOBS),
    Pattern("jobs", "jobs ask", _JOBS),
    Pattern("jobs", "job_name|job_word ran|trouble|crash ask|question", _JOBS),
    Pattern("jobs", "job_name ran|crash", _JOBS),
    Pattern("script", "script_name", "script", 8),
    Pattern("script", "script script_stem|job_name|job_word", f"{_JOBS} script_stem", 2),
    Pattern("status", "uncommitted", _GIT, 3),
    Pattern("status", "git health", _GIT),
    Pattern("changes", "changes", _GIT),
    Pattern("changes", "changes git|commits|review", _GIT, 3),
    Pattern("changes", "uncommitted review", _GIT, 2),
    Pattern("changes", "commit_message", _GIT, 9),
    Pattern("diff", "diff", _GIT),
    Pattern("commit", "commit", _GIT),
    Pattern("commits", "commits", f"{_GIT} lines", 1),
    Pattern("branch", "branch ask|question|git", _GIT),
)


def topics_of(phrase: Phrase, is_short: bool) -> Iterator[str]:
    return (pattern.topic for pattern in PATTERNS if pattern.fits(phrase, is_short))


class TopicRule(NamedTuple):
    id: str
    """Rungs and track records are stored under it, so it never changes."""
    reason: str

    def read(self, capability: str, **arguments: Argument) -> Task:
        given: dict[str, Argument] = {name: value for name, value in arguments.items() if value is not None}
        return Task(id="", capability=capability, arguments=given, effect="read", rule_id=self.id, reason=self.reason)


MACHINE = TopicRule("state-of-the-machine", "state of the machine")
LOG = TopicRule("log-in-the-request", "log in the request")
TROUBLE = TopicRule("trouble-in-the-request", "a log may tell what went wrong")
JOBS = TopicRule("jobs-in-the-request", "scheduled jobs in the request")
SCRIPT = TopicRule("script-in-the-request", "a job's script in the request")
GIT = TopicRule("state-of-the-repository", "state of the repository")
COMMIT = TopicRule("before-a-commit", "a commit starts with a look at the changes")
SKILL = TopicRule("skill-in-the-request", "skill in the request")
RANKED = TopicRule("ranked-by-description", "the skill that fits the request best")


def known_names(workspace: Workspace) -> Mapping[str, frozenset[str]]:
    """The classes that the names of logs, jobs, scripts, skills and repositories add to a request's words."""
    named = [("log_stem", _stem(path)) for path in workspace.texts("log")]
    named += [("job_name", name) for name in workspace.texts("job")]
    named += [("job_word", word) for name in workspace.texts("job") for word in _key_of(name).split() if len(word) > 3]
    named += [("script_name", name) for name in workspace.texts("script")]
    named += [("script_stem", _stem(name)) for name in workspace.texts("script")]
    named += [("path", posixpath.basename(path)) for path in workspace.texts("repository")]
    classes = dict.fromkeys(map(_key_of, workspace.texts("skill")), frozenset({"skill_name"}))
    for kind, name in named:
        key = _key_of(name)
        classes[key] = classes.get(key, frozenset()) | {kind}
    return classes


def _files_called(workspace: Workspace, word: TaggedWord) -> list[str]:
    spelled = word.text.removeprefix("./").removeprefix("~/")
    paths = [entry.path for entry in workspace.evidence.entries if entry.kind == "file"]
    exact = [path for path in paths if path.lower() == spelled]
    return exact or [
        path for path in paths if path.lower().endswith(f"/{spelled}") or spelled.endswith(f"/{path.lower()}")
    ]


def topic_reads(workspace: Workspace, topic: str, phrase: Phrase) -> Iterator[Task]:
    if topic in _GIT_VIEWS:
        return _git(workspace, topic, phrase)
    if topic in ("log", "crash"):
        return _logs(workspace, phrase, LOG if "log" in phrase.classes or topic == "log" else TROUBLE)
    if topic in ("jobs", "script"):
        return _jobs(workspace, phrase) if topic == "jobs" else _scripts(workspace, phrase)
    return _machine(workspace, topic, phrase)


def _machine(workspace: Workspace, topic: str, phrase: Phrase) -> Iterator[Task]:
    # Hermes's system prompt has the day on which the conversation began.
    parts = ("clock",) * bool(workspace.evidence.earlier_turns) if topic == "date" else _MACHINE_PARTS[topic]
    programs = [word.text for kind in ("program_file", "service", "bot", "app") for word in phrase.having(kind)]
    for part in parts:
        name = next(filter(str.isascii, programs), None) if part == "processes" else None
        yield MACHINE.read("machine_state", part=part, name=name or None)


def _logs(workspace: Workspace, phrase: Phrase, rule: TopicRule) -> Iterator[Task]:
    options: dict[str, Argument] = {}
    counts = [int(word.text) for word in phrase.having("number") if word.text.isdecimal() and len(word.text) < 6]
    if counts and counts[0] and phrase.having("lines"):
        options["lines"] = min(counts[0], MAX_LINES)
    if phrase.classes & {"trouble", "crash", "stopped"}:
        options["errors"] = True
    paths, own = _which_logs(workspace, phrase)
    if phrase.classes >= {"search", "log_file"}:  # That asks for every hit, which a search gives.
        paths = []
    yield from (rule.read("read_log", path=path, **options) for path in paths)
    there = workspace.texts("hermes_log")
    yield from (rule.read("hermes_log", name=name, **options) for name in own if name in there)


def _which_logs(workspace: Workspace, phrase: Phrase) -> tuple[list[str], list[str]]:
    """The logs that a phrase means: paths in the workspace, and names of Hermes's own."""
    classes, logs, there = phrase.classes, workspace.texts("log"), workspace.texts("hermes_log")
    if named := phrase.having("log_file"):
        own = [word for word in named if ".hermes/" in word.text or not _files_called(workspace, word)]
        found = [_files_called(workspace, word) for word in named if word not in own]
        ends = tuple("/" + word.text.removeprefix("~").lstrip("/") for word in own)
        names = [
            log.text
            for log in workspace.facts("hermes_log")
            if log.detail.lower().endswith(ends) or f"/.hermes/logs/{log.text}.log" in ends
        ]
        return [paths[0] for paths in found if len(paths) == 1], names
    usual = [name for name in _OWN_LOGS if name in there][:1]
    if classes & {"hermes", "own"} and not classes & {"gateway", "agent"}:
        return [], ["errors"] if "trouble" in classes and "errors" in there else usual
    stems = {_key_of(word.text) for word in phrase.words if not word.classes & {"log", "small", "trouble"}}
    if "hermes" not in classes and (called := [path for path in logs if _key_of(_stem(path)) in stems]):
        return called[:MAX_LOGS], []
    if own_names := [name for name in _OWN_LOGS if name in classes]:
        return [], own_names
    if classes & {"service", "program_file"} or any(not word.classes for word in phrase.words):
        # The log of something else, unless a path holds its name.
        others = [_stem(word.text) for word in phrase.words if word.classes <= {"service", "program_file", "path"}]
        called = [path for path in logs if any(len(name) > 2 and name in path.lower() for name in others)]
        if called or classes & {"service", "program_file"} or _names_another_log(phrase):
            return called[:MAX_LOGS], []
    if "bot" in classes:  # It may be Hermes itself.
        return logs[:1], usual
    return logs[:MAX_LOGS], [] if logs or classes & {"app", "machine"} else usual


def _named_jobs(workspace: Workspace, phrase: Phrase) -> list[Fact]:
    said = {_key_of(word.text.removesuffix("'s")) for word in phrase.words if word.classes & {"job_name", "job_word"}}
    whole = [job for job in workspace.facts("job") if _key_of(job.text) in said]
    return whole or [job for job in workspace.facts("job") if said.intersection(_key_of(job.text).split())]


def _jobs(workspace: Workspace, phrase: Phrase) -> Iterator[Task]:
    if workspace.facts("job") or "cron" in phrase.classes:
        yield JOBS.read("list_jobs")
    asks_how_it_went = phrase.classes & {"ran", "trouble", "crash", "why"} and not phrase.classes & {"manage", "next"}
    if (
        asks_how_it_went
        and len(jobs := _named_jobs(workspace, phrase)) == 1
        and re.fullmatch(r"[\w-]+", jobs[0].detail)
    ):
        yield JOBS.read("job_output", job_id=jobs[0].detail)


def _scripts(workspace: Workspace, phrase: Phrase) -> Iterator[Task]:
    """Reads the job's script that a phrase means, unless the workspace has one of the same name."""
    said = {_key_of(posixpath.basename(word.text)) for word in phrase.words}
    jobs = {job.detail for job in _named_jobs(workspace, phrase)}
    scripts = workspace.facts("script")
    called = [one for one in scripts if said & {_key_of(one.text), _key_of(_stem(one.text))}]
    found = called or [one for one in scripts if one.detail in jobs]
    nearer = {posixpath.basename(entry.path) for entry in workspace.evidence.entries}
    is_own = any(".hermes/" in word.text for word in phrase.words)
    is_wanted = phrase.classes & {"ask", "question", "mend"}
    if is_wanted and len(found) == 1 and (is_own or found[0].text not in nearer):
        yield SCRIPT.read("hermes_script", name=found[0].text)


def _git(workspace: Workspace, topic: str, phrase: Phrase) -> Iterator[Task]:
    if topic == "commits" and phrase.classes & {"changes", "uncommitted", "commit_message", "diff"}:
        return  # As in "since the last commit".
    if topic == "diff" and "commits" in phrase.classes:
        return
    said = phrase.having("path")
    named = [
        path
        for path in workspace.texts("repository")
        if any(_key_of(posixpath.basename(path)) == _key_of(posixpath.basename(word.text)) for word in said)
    ]
    files = [path for word in said for path in _files_called(workspace, word)]
    here = [fact.text for fact in workspace.facts("repository") if fact.detail == "here"]
    places = named or (here and (files if said else here))
    for view in _GIT_VIEWS[topic] if len(places) == 1 else ():
        rule = COMMIT if topic == "commit" else GIT
        yield rule.read("git_state", view=view, path=None if places == ["."] else places[0])


def skill_reads(workspace: Workspace, phrase: Phrase) -> Iterator[Task]:
    """Reads the skills that a phrase calls skills or tells the agent to do. A name alone is usually a mere word."""
    words = phrase.words
    for place, word in enumerate(words):
        if "skill_name" not in word.classes:
            continue
        key = _key_of(word.text.removesuffix("'s"))
        is_called_a_skill = any("skill" in other.classes for other in words[max(place - 1, 0) : place + 2])
        if is_called_a_skill:
            is_asked_for = "use" in phrase.classes or not phrase.classes & {"author", "mend"}
        else:
            rest = [other for other in words if other is not word]
            is_ordered = any("use" in other.classes for other in words[max(place - 2, 0) : place])
            is_alone = all(other.classes & {"small", "use", "when", "and"} for other in rest)
            is_asked_for = (
                " " in key
                and not phrase.classes & {"past", "never"}
                and (is_ordered or (is_alone and (len(rest) < 2 or "use" in phrase.classes)))
            )
        if is_asked_for:
            names = [name for name in workspace.texts("skill") if _key_of(name) == key]
            yield from (SKILL.read("skill_view", name=name) for name in names[:1])


def _names_another_log(phrase: Phrase) -> bool:
    """Whether an unlisted word stands just before "log", as in "the training log"."""
    return any(not before.classes and "log" in word.classes for before, word in pairwise(phrase.words))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
