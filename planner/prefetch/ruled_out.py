"""What a request says not to read. Every plan of the rules passes here last, so no rule need ask."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from ..graph import Plan, Task, merge
from ..language.clause import Clause, Name
from ..language.mentions import cut, spellings
from ..language.name_forms import is_log, name_key
from .workspace import DOCUMENTS, Workspace, extension, fold

_NOTES = ("link", "title", "day")
# For each read of Hermes's own files, the facts that list them, and how a user would spell one.
_IN_HERMES = {
    "hermes_log": ("hermes_log", "~/.hermes/logs/{}.log"),
    "hermes_script": ("script", "~/.hermes/scripts/{}"),
    "skill_view": ("skill", "~/.hermes/skills/{}"),
}


class RuledOut:
    def __init__(self, clauses: list[Clause], workspace: Workspace) -> None:
        self._workspace = workspace
        names = [name for pair in zip([None, *clauses], clauses, strict=False) for name in self._names(*pair)]
        self._notes = {name_key(name.text.partition("#")[0]) for name in names if name.kind in _NOTES}
        self._paths = {path for name in names if name.kind not in _NOTES for path in self._meant(name)}
        self._paths |= {part.detail for part in workspace.facts("rotated_log") if part.text in self._paths}

    def has(self, path: str) -> bool:
        return any(_is_within(path, barred) for barred in self._paths)

    def taken_from(self, plan: Plan) -> Plan:
        """The plan without those reads. A search that would meet such a file is left to the agent."""
        gone = {task.id for task in plan.tasks if self._bars(task, plan)} if self._paths or self._notes else set()
        dropped = {task.id for task in plan.tasks if task.id in gone and task.capability != "search_files"}
        tasks = []
        for task in (task for task in plan.tasks if task.id not in dropped):
            inherited = (need for one in plan.tasks if one.id in dropped and one.id in task.needs for need in one.needs)
            change: dict[str, object] = {"needs": tuple(id for id in (*task.needs, *inherited) if id not in dropped)}
            if task.id in gone:
                change |= {"capability": "terminal", "arguments": {"goal": task.words}}
            elif any(ref.task in gone for ref in task.refs.values()):
                change["arguments"] = {name: value for name, value in task.arguments.items() if name not in task.refs}
            tasks.append(task.model_copy(update=change))
        return merge([plan.model_copy(update={"tasks": tuple(tasks)})]) if gone else plan

    def _bars(self, task: Task, plan: Plan) -> bool:
        capability, arguments = task.capability, task.arguments
        if capability in ("read_note", "search_notes"):
            name = str(arguments.get("name", "")).partition("#")[0]
            return name_key(name) in self._notes if name else bool(self._notes)
        if capability in _IN_HERMES:
            return self.has(self._workspace.locate(_IN_HERMES[capability][1].format(arguments.get("name"))))
        if capability not in ("read_file", "read_log", "search_files") and arguments.get("view") != "diff":
            return False
        # Any file below a search's folder may be its best hit.
        place = next((one for one in plan.tasks for ref in task.refs.values() if one.id == ref.task), task)
        path = str(place.arguments.get("path", "."))
        below = [barred for barred in self._paths if _is_within(barred, path)]
        if capability == "search_files" and arguments.get("target") != "content":  # It opens only folders.
            below = [barred for barred in below if not extension(barred) and arguments.get("depth") != 1]
        return self.has(path) or bool(below)

    def _names(self, earlier: Clause | None, clause: Clause) -> Iterator[Name]:
        """What stands after "except", or after "don't" and a verb of looking."""
        verb = clause.verb if clause.mood == "forbidden" else None
        forbids = verb is not None and verb.means("read", "show", "find")
        if not forbids and not clause.has("except", "not"):
            return
        yield from (name for name in clause.named("path", "glob", *_NOTES) if forbids or clause.role(name) == "except")
        # "I haven't read the docs" and "don't print it" rule nothing out.
        start = verb.end if verb and verb.means("read", "find") and not clause.has("undone") else None
        if start and earlier and clause.has("it", "them") and not (clause.other_words or clause.has("every")):
            yield from earlier.named("path", *_NOTES)
        words, needs_no_marker = list(self._words(clause)), clause.has("or") or (verb and verb.trails)
        wider = replace(clause, names=sorted([*clause.names, *words], key=lambda name: name.span))
        for word in words:
            # A comma may end the order, as in "don't read a.log, any errors in the logs?"
            is_reached = start and not (wider.marker(word.span) and "," in clause.request[start : word.span[0]])
            is_forbidden = is_reached and (wider.role(word) in ("object", "inside") or needs_no_marker)
            if is_forbidden or (wider.role(word) == "except" and not _is_told_of(word, wider)):
                yield word

    def _words(self, clause: Clause) -> Iterator[Name]:
        """The clause's plain words that something is called by."""
        request, verb = clause.request, clause.verb
        for spelling in (one for one in spellings(request) if clause.span[0] <= one.span[0] < clause.span[1]):
            if not clause.is_in_a_name(start := spelling.span[0]) and not (verb and verb.start <= start < verb.end):
                spans = [span for span in spelling.cuts if fold(cut(request, span)) in self._called]
                yield from (Name(span, "path", cut(request, span)) for span in spans[:1])

    def _meant(self, name: Name) -> set[str]:
        if name.kind == "glob":
            glob = f"*/{name.text.replace('**/', '')}"
            found = {path for paths in self._called.values() for path in paths if fnmatchcase(f"/{path}", glob)}
            return found if self._workspace.evidence.complete else {*found, name.text}
        spelled = {entry.path for entry in name.entries}
        if "/" in name.text:
            return spelled or {self._workspace.locate(name.text)}
        called = self._called.get(fold(name.text), set())
        return spelled | (called.difference(self._workspace.by_path) if spelled else called)

    @cached_property
    def _called(self) -> dict[str, set[str]]:
        """The paths that go by each name. A document, a log and a job's script also do without their extension."""
        workspace, called = self._workspace, dict[str, set[str]]()
        own = {
            workspace.locate(form.format(one)) for kind, form in _IN_HERMES.values() for one in workspace.texts(kind)
        }
        for path in (*workspace.by_path, *workspace.texts("log"), *own):
            name = fold(posixpath.basename(path))
            is_spoken_of = path in own or is_log(path) or extension(path) in DOCUMENTS
            for key in (name, name.partition(".")[0]) if is_spoken_of else (name,):
                called.setdefault(key, set()).add(path)
        return called


def _is_told_of(word: Name, clause: Clause) -> bool:
    """Whether someone else leaves it out, as in "why does CI skip tests?"."""
    marker = clause.marker(word.span)
    return bool(marker and marker.means("omits") and any(one.end + 1 == marker.start for one in clause.other_words))


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/") or (folder == "." and not path.startswith("/"))
