"""Rules that look at the request as a whole, after its steps."""

from ..evidence import Entry
from . import roles
from .draft import Draft, rule
from .quoting import frames
from .reading import window
from .searching import MAX_LISTED
from .step import Step
from .workspace import BINARIES, Workspace, extension, stem_words

MAX_FRAMES = 3
MAX_CHANGED = 3
MAX_UNASKED_BYTES = 6_000
MAX_TREE_ENTRIES = 60
_INSTALLED = ("site-packages/", "dist-packages/", "node_modules/", "/lib/python")


@rule("in the traceback")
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
    return entry is not None and 0 < entry.size <= MAX_UNASKED_BYTES and extension(entry.path) not in BINARIES


@rule("changed since it was read")
def stale(step: Step, draft: Draft) -> None:
    """A follow-up would otherwise be answered from text that is no longer true."""
    follows_up = any(other.asks and other.has("changed", "it", "now") for other in draft.steps)
    recent = [held.path for held in draft.workspace.evidence.held if held.stale and held.turns_ago <= 2]
    if follows_up and not draft.tasks and not draft.known:
        for path in recent[-MAX_CHANGED:]:
            if _is_brief(draft.workspace.by_path.get(path)):
                draft.read(path)


@rule("changed since the last turn")
def changed(step: Step, draft: Draft) -> None:
    changes = draft.workspace.evidence.changes
    if not changes or not any(
        other.has("changed") and (other.asks or roles.is_about_files(other)) for other in draft.steps
    ):
        return
    if len(changes) > MAX_CHANGED:
        draft.add("search_files", {"pattern": "*", "path": ".", "sort": "newest", "limit": min(len(changes), 20)})
        return
    for change in changes:
        if _is_brief(draft.workspace.by_path.get(change.path)):
            draft.read(change.path)


@rule("to be quoted exactly")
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


@rule("asked about the project")
def overview(step: Step, draft: Draft) -> None:
    if (
        not draft.count("read_file")
        and not draft.known
        and any(o.has("overview") and o.mood != "forbidden" for o in draft.steps)
    ):
        readmes = (entry.path for entry in draft.workspace.below(".") if "/" not in entry.path and entry.kind == "file")
        if readme := next((path for path in readmes if stem_words(path) == ("readme",)), None):
            draft.read(readme)
        _look_around(draft)


@rule("lay of the land")
def tree(step: Step, draft: Draft) -> None:
    """An agent looks around before it first changes a workspace, and when it is sent there without a name."""
    evidence = draft.workspace.evidence
    changes_files = any(task.capability in ("write_file", "patch", "terminal") for task in draft.tasks.values())
    begins = changes_files and not evidence.held and evidence.earlier_turns < 2 and not draft.is_errand
    is_news = not evidence.earlier_turns or any(change.kind == "new" for change in evidence.changes)
    has_no_lead = changes_files and not draft.count("read_file") and not draft.known
    is_sent = any(other.has("workspace") for other in draft.steps) and (
        has_no_lead or (is_news and (draft.count("read_file") or draft.known))
    )
    says_ls = any(name.text == "ls" for other in draft.steps for name in other.named("quotation"))
    on_files = draft.on_files or draft.work.on_files
    if on_files and (begins or is_sent or says_ls or any(other.has("listing") for other in draft.steps[1:])):
        _look_around(draft)


def _look_around(draft: Draft) -> None:
    entries = draft.workspace.below(".")
    is_small = draft.workspace.evidence.complete and len(entries) <= MAX_TREE_ENTRIES
    searches = (task.arguments for task in draft.tasks.values() if task.capability == "search_files")
    if entries and not any(found.get("path") == "." and found.get("limit") == MAX_LISTED for found in searches):
        depth = None if is_small else 1
        draft.add("search_files", {"pattern": "*", "path": ".", "depth": depth, "limit": MAX_TREE_ENTRIES})
