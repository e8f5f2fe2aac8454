"""Rules that look at the request as a whole, before or after its steps."""

from ..draft import Draft, rule
from ..evidence import Entry
from ..intent import roles
from ..language.quoting import frames
from ..language.step import Step
from .files import window
from .searches import MAX_LISTED
from .workspace import Workspace, has_text, stem_words

MAX_FRAMES = 3
MAX_CHANGED = 3
MAX_NEWEST_NAMES = 20
MAX_UNASKED_BYTES = 6_000
MAX_TREE_ENTRIES = 60
_INSTALLED = ("site-packages/", "dist-packages/", "node_modules/", "/lib/python")


@rule("in-the-traceback", "in the traceback")
def traceback(step: Step, draft: Draft) -> None:
    places: dict[str, tuple[Entry, int]] = {}
    for frame in frames(draft.workspace.text)[:50]:
        if not any(part in frame.path for part in _INSTALLED) and (entry := _local(frame.path, draft.workspace)):
            places.setdefault(entry.path, (entry, frame.line))
    for entry, line in list(places.values())[:MAX_FRAMES]:
        draft.read(entry.path, window=window(entry, (line, None)))
        draft.work.files.append(entry.path)


def _local(path: str, workspace: Workspace) -> Entry | None:
    """The traceback may come from a machine that keeps the project elsewhere."""
    parts = path.replace("\\", "/").split("/")
    found = next(filter(None, (workspace.matches("/".join(parts[start:])) for start in range(len(parts)))), [])
    return found[0] if len(found) == 1 else None


def _is_brief(entry: Entry | None) -> bool:
    return entry is not None and has_text(entry) and entry.size <= MAX_UNASKED_BYTES


@rule("changed-since-it-was-read", "changed since it was read")
def stale(step: Step, draft: Draft) -> None:
    """A follow-up would otherwise be answered from text that is no longer true."""
    follows_up = any(other.asks and other.has("changed", "it", "now") for other in draft.steps)
    recent = [held.path for held in draft.workspace.evidence.held if held.stale and held.turns_ago <= 2]
    if follows_up and not draft.tasks and not draft.known:
        for path in recent[-MAX_CHANGED:]:
            if _is_brief(draft.workspace.by_path.get(path)):
                draft.read(path)


@rule("changed-since-the-last-turn", "changed since the last turn")
def changed(step: Step, draft: Draft) -> None:
    changes = draft.workspace.evidence.changes
    is_asked = any(other.has("changed") and (other.asks or roles.is_about_files(other)) for other in draft.steps)
    if not is_asked:
        return
    if len(changes) > MAX_CHANGED:
        limit = min(len(changes), MAX_NEWEST_NAMES)
        draft.add("search_files", {"pattern": "*", "path": ".", "sort": "newest", "limit": limit})
        return
    for change in changes:
        if _is_brief(draft.workspace.by_path.get(change.path)):
            draft.read(change.path)


@rule("to-be-quoted-exactly", "to be quoted exactly")
def quoted(step: Step, draft: Draft) -> None:
    """Told to copy from a source word for word, an agent opens it again, though the conversation holds it."""
    if not any(other.has("exactly") for other in draft.steps):
        return
    made = [name for other in draft.steps for name in roles.outputs(other)]
    named = (name.entry for other in draft.steps for name in roles.files(other) if name not in made)
    held = [entry for entry in set(named) if entry and draft.workspace.holds(entry.path)]
    if any(other.orders("create") for other in draft.steps) and len(held) == 1 and _is_brief(held[0]):
        draft.wanted_again.add(held[0].path)
        draft.read(held[0].path)


@rule("asked-about-the-project", "asked about the project")
def overview(step: Step, draft: Draft) -> None:
    is_asked = any(other.has("overview") and other.mood != "forbidden" for other in draft.steps)
    if is_asked and not draft.has_file_text:
        readmes = (entry.path for entry in draft.workspace.below(".") if "/" not in entry.path and entry.kind == "file")
        if readme := next((path for path in readmes if stem_words(path) == ("readme",)), None):
            draft.read(readme)
        _look_around(draft)


@rule("lay-of-the-land", "lay of the land")
def tree(step: Step, draft: Draft) -> None:
    """An agent looks around before it first changes a workspace, and when it is sent there without a name."""
    on_files = draft.on_files or draft.work.on_files
    if on_files and (_begins_work(draft) or _is_sent_to_the_workspace(draft) or _hints_at_a_listing(draft)):
        _look_around(draft)


def _changes_files(draft: Draft) -> bool:
    return any(task.capability in ("write_file", "patch", "terminal") for task in draft.tasks.values())


def _begins_work(draft: Draft) -> bool:
    evidence = draft.workspace.evidence
    return _changes_files(draft) and not evidence.held and evidence.earlier_turns < 2 and not draft.is_errand


def _is_sent_to_the_workspace(draft: Draft) -> bool:
    """With files to go by, the agent looks around only where it has not yet seen what is there."""
    if not any(step.has("workspace") for step in draft.steps):
        return False
    if not draft.has_file_text:
        return _changes_files(draft)
    evidence = draft.workspace.evidence
    return not evidence.earlier_turns or any(change.kind == "new" for change in evidence.changes)


def _hints_at_a_listing(draft: Draft) -> bool:
    says_ls = any(name.text == "ls" for step in draft.steps for name in step.named("quotation"))
    return says_ls or any(step.has("listing") for step in draft.steps[1:])


def _look_around(draft: Draft) -> None:
    entries = draft.workspace.below(".")
    is_small = draft.workspace.evidence.complete and len(entries) <= MAX_TREE_ENTRIES
    searches = (task.arguments for task in draft.tasks.values() if task.capability == "search_files")
    if entries and not any(found.get("path") == "." and found.get("limit") == MAX_LISTED for found in searches):
        depth = None if is_small else 1
        draft.add("search_files", {"pattern": "*", "path": ".", "depth": depth, "limit": MAX_TREE_ENTRIES})
