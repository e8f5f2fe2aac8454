"""From a topic that a phrase asks about to the reads that answer it, given what the evidence says is there."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..evidence import Evidence, Fact
from ..graph import Argument
from ..language.topic_words import Phrase, TaggedWord, key_of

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


class TopicRule(NamedTuple):
    id: str
    """Rungs and track records are stored under it, so it never changes."""
    reason: str


MACHINE = TopicRule("state-of-the-machine", "state of the machine")
LOG = TopicRule("log-in-the-request", "log in the request")
TROUBLE = TopicRule("trouble-in-the-request", "a log may tell what went wrong")
JOBS = TopicRule("jobs-in-the-request", "scheduled jobs in the request")
SCRIPT = TopicRule("script-in-the-request", "a job's script in the request")
GIT = TopicRule("state-of-the-repository", "state of the repository")
COMMIT = TopicRule("before-a-commit", "a commit starts with a look at the changes")
SKILL = TopicRule("skill-in-the-request", "skill in the request")
RANKED = TopicRule("ranked-by-description", "the skill that fits the request best")


class TopicRead(NamedTuple):
    capability: str
    arguments: dict[str, Argument]
    rule: TopicRule


class Surroundings:
    """The evidence about logs, jobs, scripts, skills and repositories."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._facts: dict[str, list[Fact]] = defaultdict(list)
        for fact in evidence.facts:
            self._facts[fact.kind].append(fact)

    def facts(self, kind: str) -> list[Fact]:
        return self._facts.get(kind, [])

    def texts(self, kind: str) -> list[str]:
        return [fact.text for fact in self.facts(kind)]

    @cached_property
    def names(self) -> Mapping[str, frozenset[str]]:
        """The classes that these names add to a request's words."""
        named = [("log_stem", _stem(path)) for path in self.texts("log")]
        named += [("job_name", name) for name in self.texts("job")]
        named += [("job_word", word) for name in self.texts("job") for word in _key_of(name).split() if len(word) > 3]
        named += [
            pair for name in self.texts("script") for pair in (("script_name", name), ("script_stem", _stem(name)))
        ]
        named += [("path", posixpath.basename(path)) for path in self.texts("repository")]
        classes = dict.fromkeys(map(_key_of, self.texts("skill")), frozenset({"skill_name"}))
        for kind, name in named:
            key = _key_of(name)
            classes[key] = classes.get(key, frozenset()) | {kind}
        return classes

    def files_called(self, word: TaggedWord) -> list[str]:
        spelled = word.text.removeprefix("./").removeprefix("~/")
        paths = [entry.path for entry in self.evidence.entries if entry.kind == "file"]
        exact = [path for path in paths if path.lower() == spelled]
        return exact or [
            path for path in paths if path.lower().endswith("/" + spelled) or spelled.endswith("/" + path.lower())
        ]

    def reads(self, topic: str, phrase: Phrase) -> Iterator[TopicRead]:
        if topic in _GIT_VIEWS:
            return self._git(topic, phrase)
        if topic in ("log", "crash"):
            return self._logs(phrase, LOG if "log" in phrase.classes or topic == "log" else TROUBLE)
        return (
            self._jobs(phrase)
            if topic == "jobs"
            else self._scripts(phrase)
            if topic == "script"
            else self._machine(topic, phrase)
        )

    def _machine(self, topic: str, phrase: Phrase) -> Iterator[TopicRead]:
        # Hermes's system prompt has the day on which the conversation began.
        parts = ("clock",) * bool(self.evidence.earlier_turns) if topic == "date" else _MACHINE_PARTS[topic]
        programs = [word.text for kind in ("program_file", "service", "bot", "app") for word in phrase.having(kind)]
        for part in parts:
            name = next(filter(str.isascii, programs), None) if part == "processes" else None
            yield TopicRead("machine_state", {"part": part, **({"name": name} if name else {})}, MACHINE)

    def _logs(self, phrase: Phrase, rule: TopicRule) -> Iterator[TopicRead]:
        options: dict[str, Argument] = {}
        counts = [int(word.text) for word in phrase.having("number") if word.text.isdecimal() and len(word.text) < 6]
        if counts and counts[0] and phrase.having("lines"):
            options["lines"] = min(counts[0], MAX_LINES)
        if phrase.classes & {"trouble", "crash", "stopped"}:
            options["errors"] = True
        paths, own = self._which_logs(phrase)
        if phrase.classes >= {"search", "log_file"}:  # That asks for every hit, which a search gives.
            paths = []
        yield from (TopicRead("read_log", {"path": path, **options}, rule) for path in paths)
        there = self.texts("hermes_log")
        yield from (TopicRead("hermes_log", {"name": name, **options}, rule) for name in own if name in there)

    def _which_logs(self, phrase: Phrase) -> tuple[list[str], list[str]]:
        """Paths in the workspace, and names of Hermes's own."""
        classes, logs, there = phrase.classes, self.texts("log"), self.texts("hermes_log")
        if named := phrase.having("log_file"):
            own = [word for word in named if ".hermes/" in word.text or not self.files_called(word)]
            found = [self.files_called(word) for word in named if word not in own]
            ends = tuple("/" + word.text.removeprefix("~").lstrip("/") for word in own)
            names = [
                log.text
                for log in self.facts("hermes_log")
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

    def _named_jobs(self, phrase: Phrase) -> list[Fact]:
        said = {
            _key_of(word.text.removesuffix("'s")) for word in phrase.words if word.classes & {"job_name", "job_word"}
        }
        whole = [job for job in self.facts("job") if _key_of(job.text) in said]
        return whole or [job for job in self.facts("job") if said.intersection(_key_of(job.text).split())]

    def _jobs(self, phrase: Phrase) -> Iterator[TopicRead]:
        if self.facts("job") or "cron" in phrase.classes:
            yield TopicRead("list_jobs", {}, JOBS)
        asks_how_it_went = phrase.classes & {"ran", "trouble", "crash", "why"} and not phrase.classes & {
            "manage",
            "next",
        }
        if asks_how_it_went and len(jobs := self._named_jobs(phrase)) == 1 and re.fullmatch(r"[\w-]+", jobs[0].detail):
            yield TopicRead("job_output", {"job_id": jobs[0].detail}, JOBS)

    def _scripts(self, phrase: Phrase) -> Iterator[TopicRead]:
        """A script of the same name in the workspace is the nearer one."""
        said = {_key_of(posixpath.basename(word.text)) for word in phrase.words}
        jobs = {job.detail for job in self._named_jobs(phrase)}
        scripts = self.facts("script")
        called = [one for one in scripts if said & {_key_of(one.text), _key_of(_stem(one.text))}]
        found = called or [one for one in scripts if one.detail in jobs]
        nearer = {posixpath.basename(entry.path) for entry in self.evidence.entries}
        is_own = any(".hermes/" in word.text for word in phrase.words)
        is_wanted = phrase.classes & {"ask", "question", "mend"}
        if is_wanted and len(found) == 1 and (is_own or found[0].text not in nearer):
            yield TopicRead("hermes_script", {"name": found[0].text}, SCRIPT)

    def _git(self, topic: str, phrase: Phrase) -> Iterator[TopicRead]:
        if topic == "commits" and phrase.classes & {"changes", "uncommitted", "commit_message", "diff"}:
            return  # As in "since the last commit".
        if topic == "diff" and "commits" in phrase.classes:
            return
        said = phrase.having("path")
        named = [
            path
            for path in self.texts("repository")
            if any(_key_of(posixpath.basename(path)) == _key_of(posixpath.basename(word.text)) for word in said)
        ]
        files = [path for word in said for path in self.files_called(word)]
        here = [fact.text for fact in self.facts("repository") if fact.detail == "here"]
        places = named or (here and (files if said else here))
        for view in _GIT_VIEWS[topic] if len(places) == 1 else ():
            path: dict[str, Argument] = {} if places == ["."] else {"path": places[0]}
            yield TopicRead("git_state", {"view": view, **path}, COMMIT if topic == "commit" else GIT)

    def skills(self, phrase: Phrase) -> Iterator[TopicRead]:
        """Those that the phrase calls skills, or tells the agent to do. A name alone is as a rule a mere word."""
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
                names = [name for name in self.texts("skill") if _key_of(name) == key]
                yield from (TopicRead("skill_view", {"name": name}, SKILL) for name in names[:1])


def _names_another_log(phrase: Phrase) -> bool:
    """As "the training log" does, by an unlisted word just before that one."""
    return any(not before.classes and "log" in word.classes for before, word in pairwise(phrase.words))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
