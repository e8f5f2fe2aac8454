"""Gathers all that the agent might read first, each with the features from which its probability is estimated.

Nothing is decided here, so a source may be generous.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from math import log10

from ..evidence import Entry
from ..intent import roles
from ..language import measures
from ..language.filters import MAX_GLOBS
from ..language.quoting import frames
from ..language.step import Step
from .workspace import Workspace, extension, has_text, name_words, path_words, stem_words

MAX_FROM_A_SOURCE = 40
MAX_CHANGED = 3
MAX_FOLDER_FILES = 8
MAX_FOLDER_BYTES = 7_000
MAX_FOLDER_STEPS = 4
MAX_ERRAND_CHARS = 80
MAX_LAST_FILES = 3
MAX_FRAMES = 3
MAX_TREE_ENTRIES = 60
TREE = "."
_INSTALLED = ("site-packages/", "dist-packages/", "node_modules/", "/lib/python")
# Agents are as a rule given these in their system prompt.
_IN_THE_PROMPT = ("AGENTS.md", "CLAUDE.md", "SOUL.md", "USER.md")
_MANIFESTS = ("requirements.txt", "pyproject.toml", "package.json", "go.mod", "Cargo.toml", "Gemfile", "composer.json")

# Each rule's id is a key of stored authority, so it never changes. With it go its reason and the feature that it sets.
RULES = {
    "named-in-the-request": ("named in the request", "named"),
    "described-in-the-request": ("described in the request", "described"),
    "in-the-traceback": ("in the traceback", "named"),
    "asked-about-the-project": ("asked about the project", "described"),
    "like-the-last-file": ("like the last file", "described"),
    "few-files-in-the-folder": ("few files in the folder", "in_folder"),
    "test-of-a-named-module": ("test of a named module", "test"),
    "changed-since-it-was-read": ("changed since it was read", "changed"),
    "changed-since-the-last-turn": ("changed since the last turn", "changed"),
    "words-of-its-name": ("the request has words of its name", "shared_words"),
    "lay-of-the-land": ("lay of the land", "tree"),
}


@dataclass(eq=False)
class Candidate:
    path: str
    """A file, or `TREE` for the listing of the workspace."""
    size: int
    rule_id: str
    """Of the first source that found it."""
    step: Step | None = None
    lines: tuple[int, int | None] | None = None
    features: dict[str, float] = field(default_factory=dict)

    @property
    def is_asked_for(self) -> bool:
        return any(map(self.features.get, ("named", "described", "in_folder")))


def gather(steps: list[Step], workspace: Workspace) -> list[Candidate]:
    found: dict[str, Candidate] = {}
    asked = (_named, _in_the_traceback, _of_the_project, _like_the_last, _in_folders)
    for source in (*asked, _tests, _changed, _with_shared_words):
        for new in islice((c for c in source(steps, workspace) if not workspace.holds(c.path)), MAX_FROM_A_SOURCE):
            features = found.setdefault(new.path, new).features
            features |= {name: max(value, features.get(name, 0)) for name, value in new.features.items()}
    files = list(found.values())
    _add_context(files, steps, workspace)
    return [*files, *_tree(files, steps, workspace)]


def _found(
    entry: Entry,
    rule_id: str,
    strength: float = 1,
    step: Step | None = None,
    lines: tuple[int, int | None] | None = None,
) -> Candidate:
    return Candidate(entry.path, entry.size, rule_id, step, lines, {RULES[rule_id][1]: strength})


def _named(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    """Whatever the verb beside it is taken for."""
    for step in steps:
        made = roles.outputs(step)
        for name in roles.files(step):
            # A namesake elsewhere in the tree is not the file to be made.
            is_new = name in made and not name.described and workspace.path_of(name) != workspace.locate(name.text)
            for entry in roles.meant(name, step) if roles.needs_the_text(name, step) and not is_new else ():
                rule_id = "described-in-the-request" if name.described else "named-in-the-request"
                yield _found(entry, rule_id, step=step, lines=name.lines or measures.lines(step))


def _in_the_traceback(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    """The innermost frames. It may come from a machine that keeps the project elsewhere."""
    places: dict[str, Candidate] = {}
    for frame in frames(workspace.text)[:50]:
        parts = frame.path.replace("\\", "/").split("/")[-12:]
        found = next(filter(None, (workspace.matches("/".join(parts[start:])) for start in range(len(parts)))), [])
        if len(found) == 1 and not any(part in frame.path for part in _INSTALLED):
            places.setdefault(found[0].path, _found(found[0], "in-the-traceback", lines=(frame.line, None)))
    return islice(places.values(), MAX_FRAMES)


def _of_the_project(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    asked = [step for step in steps if step.mood != "forbidden" and step.has("overview", "dependency")]
    if not asked or any(map(roles.files, steps)):
        return
    top = [entry for entry in workspace.files if "/" not in entry.path]
    if any(step.has("overview") for step in asked):
        yield from (_found(e, "asked-about-the-project") for e in top if stem_words(e.path) == ("readme",))
    if any(step.asks and _asks_for_a_dependency(step) for step in asked):
        yield from (_found(entry, "asked-about-the-project") for entry in top if entry.path in _MANIFESTS)


def _like_the_last(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    """For "and staging?" after prod.yaml: its path differs from the last one only by words of the request."""
    if len(steps) != 1 or roles.files(step := steps[0]) or step.mood == "forbidden":
        return
    unknown = {word for other in step.other_words for word in name_words(other.text)}
    for entry in _having_a_word(workspace.said, workspace):
        words = path_words(entry.path)
        for last in workspace.spoken_of[:MAX_LAST_FILES] if len(unknown - words) < 2 else ():
            new, gone = words - path_words(last), path_words(last) - words
            if new and new <= workspace.said and len(gone) <= len(new) + 1 and extension(entry.path) == extension(last):
                yield _found(entry, "like-the-last-file", step=step)


def _having_a_word(words: Iterable[str], workspace: Workspace) -> Iterator[Entry]:
    """A word that many paths have points to none of them."""
    telling = (word for word in words if len(workspace.with_any([word])) <= MAX_FROM_A_SOURCE)
    return filter(has_text, (workspace.by_path[path] for path in sorted(workspace.with_any(telling))))


def _asks_for_a_dependency(step: Step) -> bool:
    """It has room for the name of a package and little else."""
    others = [word for word in step.other_words if not step.term_at(word.span)]
    return step.has("dependency") and len(others) <= 2 and not step.has("web", "live", "it", "that")


def _in_folders(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    """The files of a named folder or glob. Where there are many, the request is about none in particular."""
    is_worked_up = any(step.orders("judge") or roles.outputs(step) for step in steps[1:])
    finding = [step for step in steps if is_worked_up and step.orders("find") and not step.has("containing")]
    for step in [*filter(roles.works_on_contents, steps), *finding][:MAX_FOLDER_STEPS]:
        folders = tuple(f"{name.entry.path}/" for name in roles.folders(step) if name.entry)
        globs = [name.text.replace("**/", "*") for name in step.named("glob")[:MAX_GLOBS]]
        kinds = step.having("kind") if step.has("files") and step.mood == "asked" else []
        globs = globs or sorted({f"*.{ending}" for cue in kinds for ending in cue.extensions})[:MAX_GLOBS]
        inside = [
            entry
            for entry in (workspace.files if folders or globs else ())
            if entry.path.startswith(folders or "")
            if not globs or any(fnmatchcase(f"/{entry.path}", f"*/{glob}") for glob in globs)
        ]
        are_few = len(inside) <= MAX_FOLDER_FILES and sum(entry.size for entry in inside) <= MAX_FOLDER_BYTES
        yield from (_found(entry, "few-files-in-the-folder", are_few, step) for entry in inside)


def _tests(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    modules = {stem_words(name.text) for step in steps for name in roles.files(step)}
    for entry in _having_a_word({words[0] for words in modules if words}, workspace):
        words = stem_words(entry.path)
        subject = tuple(word for word in words if word not in ("test", "spec"))
        if subject != words and subject in modules:
            yield _found(entry, "test-of-a-named-module")


def _changed(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    evidence = workspace.evidence
    stale = {held.path: "changed-since-it-was-read" for held in evidence.held if held.stale and held.turns_ago <= 2}
    rules = {change.path: "changed-since-the-last-turn" for change in evidence.changes} | stale
    if any(step.has("changed") or (step.asks and step.has("it", "now")) for step in steps):
        changed = [entry for entry in workspace.files if entry.path in rules]
        yield from (_found(entry, rules[entry.path], len(changed) <= MAX_CHANGED) for entry in changed)


def _with_shared_words(steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    if not any(map(roles.is_about_files, steps)):
        return
    shares = {
        entry: len(workspace.said.intersection(words)) / len(set(words))
        for entry in _having_a_word(workspace.said, workspace)
        if (words := stem_words(entry.path)) and not workspace.said.isdisjoint(words)
    }
    for entry in sorted(shares, key=shares.__getitem__, reverse=True):
        yield _found(entry, "words-of-its-name", shares[entry])


def _add_context(files: list[Candidate], steps: list[Step], workspace: Workspace) -> None:
    length, names_one = _length(workspace), any("named" in file.features for file in files)
    for file in files:
        features = file.features
        if is_named := "named" in features:
            features.pop("described", None)
        features |= {
            "file": 1,
            "another_is_named": names_one and not is_named,
            "described_in_a_long_request": ("described" in features) * length,
            "in_the_prompt": (file.path in _IN_THE_PROMPT) * length,
        }


def _tree(files: list[Candidate], steps: list[Step], workspace: Workspace) -> Iterator[Candidate]:
    """An agent looks around where it has not yet seen what is there. An errand needs only what it names."""
    entries, evidence = workspace.below("."), workspace.evidence
    is_asked = any(step.has("overview") for step in steps)
    is_sent_there = any(step.has("workspace") and (roles.files(step) or not step.asks) for step in steps)
    is_work = len(workspace.words) > MAX_ERRAND_CHARS and any(map(roles.is_about_files, steps))
    if not entries or not (is_asked or is_sent_there or is_work):
        return
    is_first, length = not evidence.earlier_turns, _length(workspace)
    features = {
        "tree": 1,
        "tree_at_the_start": is_first * length,
        "tree_has_new_files": any(change.kind == "new" for change in evidence.changes),
        "tree_workspace": any(step.has("workspace", "listing") for step in steps),
    }
    size = sum(len(entry.path) + 1 for entry in entries[:MAX_TREE_ENTRIES])
    if is_asked:
        yield Candidate(TREE, size, "asked-about-the-project", features={"described": 1})
    else:
        yield Candidate(TREE, size, "lay-of-the-land", features=features)


def _length(workspace: Workspace) -> float:
    """From 0 for an errand of 60 bytes to 1 for a request of 600. Bytes make scripts more alike than letters do."""
    return min(max(log10(max(len(workspace.words.encode(errors="replace")), 1) / 60), 0), 1)
