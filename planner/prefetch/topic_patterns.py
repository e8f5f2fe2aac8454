"""Which classes of words ask for which topic. The words themselves are in the language files."""

from collections.abc import Iterator
from typing import NamedTuple

from ..language.topic_words import Phrase

_ANYWHERE = frozenset({"small", "ask", "when", "and", "why", "search"})
_MACHINE = "machine amount hog health slow disk space ram memory cpu uptime processes"
_PROGRAM = "bot app hermes gateway service program_file"
_A_PROGRAM = _PROGRAM.replace(" ", "|")
_LOGS = f"{_PROGRAM} agent own machine log log_file log_stem end lines trouble crash stopped"
_JOBS = "cron job jobs task job_name job_word ran manage trouble crash stopped running health own hermes amount lines"
_GIT = "git place uncommitted changes diff review commit commits commit_message branch health path end"


class Pattern(NamedTuple):
    topic: str
    needs: str
    """Classes that must all be there. `a|b` is either."""
    allows: str
    """The classes that fit beside them."""
    others: int = 0
    """How many words may be of no such class, if the phrase asks for something. A remark gets a third."""

    def fits(self, phrase: Phrase, is_short: bool) -> bool:
        """In a long request, a phrase of everyday words is about what stands around it."""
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
