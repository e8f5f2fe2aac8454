"""Rules that list folders and search for files."""

from ..draft import MAX_WORDS_CHARS, Draft, rule
from ..graph import Argument
from ..intent import roles
from ..language import filters
from ..language.note_mentions import KINDS
from ..language.step import Name, Step

MAX_LISTED = 100
MAX_SEARCHES = 8
TROUBLE = "error|exception|fatal|fail|traceback|warn"


def _may_search(step: Step, draft: Draft) -> bool:
    if step.mood != "asked" or step.orders("schedule", "remember") or _is_about_notes_alone(step):
        return False
    return not draft.work.search and draft.count("search_files") < MAX_SEARCHES


def _is_about_notes_alone(step: Step) -> bool:
    return bool(step.named(*KINDS)) and not step.named("path", "glob") and not step.has("file", "files", "folder")


def _search(draft: Draft, step: Step, arguments: dict[str, Argument]) -> None:
    needs = draft.after(step) if step.asks else []
    draft.work.on_files = True
    if arguments.get("target") == "content" and draft.holds_off_limits(str(arguments["path"])):
        draft.add("terminal", {"goal": step.text[:MAX_WORDS_CHARS]}, needs, effect="read")
        return
    task = draft.add("search_files", arguments, needs)
    draft.work.search = draft.work.search or task


def _guess_unless(is_asked_for: bool, draft: Draft) -> None:
    if not is_asked_for:
        draft.guess("mentioned-in-passing", "a folder or a name that the request mentions")


@rule("part-of-a-large-file", "part of a large file")
def large_file(step: Step, draft: Draft) -> None:
    for name in roles.files(step):
        if not name.entry or not roles.wants_text(step) or not roles.is_no_use_from_the_top(name, step):
            continue
        path = name.entry.path
        if roles.wants_the_end(step, name):
            # `read_file` counts from the top, and the evidence has no line counts.
            draft.add("terminal", {"goal": step.text[:MAX_WORDS_CHARS], "path": path}, draft.after(step), effect="read")
        elif roles.seeks_trouble(name, step):
            _search(draft, step, {"pattern": TROUBLE, "target": "content", "path": path, "ignore_case": True})
        else:
            _search(draft, step, {"pattern": "*", "path": path, "sort": "largest"})


@rule("search-by-content", "search by content")
def by_content(step: Step, draft: Draft) -> None:
    text = filters.sought_text(step) if step.asks or roles.seeks_files(step) else None
    if not text or not _looks_in_files(step) or not _may_search(step, draft):
        return
    inside = [name.entry for name in roles.files(step) if name.entry]
    # Small files are read whole instead.
    if roles.files(step) and all(entry.size <= roles.SMALL_FILE_BYTES for entry in inside):
        return
    for place in [entry.path for entry in inside] or filters.places(step, draft.workspace):
        for glob in ["*"] if inside else filters.globs(step):
            arguments = {"pattern": filters.literal(text), "target": "content", "path": place}
            narrowing = {"file_glob": None if glob == "*" else glob, "ignore_case": text.islower() or None}
            _search(draft, step, {**arguments, **narrowing})


def _looks_in_files(step: Step) -> bool:
    """ "Find the files about tax" does; "tell me about tax" and "look up 'tax' online" do not."""
    if step.has("about") and not step.has("file", "files", "document") and not roles.folders(step):
        return False
    if roles.is_about_files(step) or step.has("defined"):
        return True
    has_exact_text = bool(step.named("quotation", "identifier")) or step.has("containing")
    return step.orders("find") and has_exact_text and not step.has("web")


@rule("identifier-in-the-request", "identifier in the request")
def by_identifier(step: Step, draft: Draft) -> None:
    """Only where no file is named, since the name would be the better lead."""
    names = _identifiers(step)
    is_wanted = step.asks or step.orders("edit", "move", "remove") or step.has("code")
    if not names or not is_wanted or not _may_search(step, draft) or draft.names_a_file:
        return
    is_yet_to_be_written = step.orders("create") and step.role(step.names[0]) != "source"
    if not is_yet_to_be_written:
        _guess_unless(step.orders("find") or step.has("defined", "used"), draft)
        place = filters.places(step, draft.workspace)[0]
        _search(draft, step, {"pattern": rf"\b{filters.literal(names[0])}\b", "target": "content", "path": place})


def _identifiers(step: Step) -> list[str]:
    """Those that are likely to be the workspace's own."""
    names = [name.text for name in step.named("identifier")]
    names += [name.text for name in step.named("quotation") if step.has("code") and name.text.isidentifier()]
    if not step.has("defined", "used") and not step.orders("find"):
        names = [name for name in names if not name.endswith(("Error", "Exception"))]
    if step.has("code", "used", "workspace"):
        return names
    # A capitalised one may be a brand, such as PayPal.
    return [name for name in names if "_" in name or name.isupper() or not name[0].isupper()]


@rule("search-by-name,-age-or-size", "search by name, age or size")
def by_properties(step: Step, draft: Draft) -> None:
    is_sought = step.orders("find") and (step.named("path") or step.has("workspace"))
    if draft.work.files or not (is_sought or roles.seeks_files(step)) or not _may_search(step, draft):
        return
    globs, properties = filters.globs(step), filters.properties(step)
    if _needs_a_search(step, draft, is_narrow=bool(properties) or globs != ["*"]):
        _guess_unless(step.asks or _is_bare(step), draft)
        for place in filters.places(step, draft.workspace):
            for glob in globs:
                _search(draft, step, {"pattern": glob, "path": place, **properties})


def _needs_a_search(step: Step, draft: Draft, is_narrow: bool) -> bool:
    if roles.points_back(step) and draft.earlier.on_files and not is_narrow:
        return False
    if step.asks:
        is_a_listing = roles.folders(step) or (_asks_what_is_here(step) and not step.has("tree", "count", "every"))
        return is_narrow or step.orders("find") or not is_a_listing
    if roles.only_creates(step) and not step.orders("convert") and not step.has("every", "attribute"):
        return False
    is_selective = step.has("every", "seconds", "bytes", "newest", "largest") or step.orders("remove", "move")
    if not is_selective and not roles.folders(step):
        return False
    # In a longer request, a mere statement must say where the files are or what they are called.
    is_pointed = is_narrow and bool(roles.folders(step) or step.named("glob") or step is draft.steps[0])
    return is_pointed or step.verb is not None or len(draft.steps) == 1


@rule("folder-in-the-request", "folder in the request")
def listing(step: Step, draft: Draft) -> None:
    named = [name for name in roles.folders(step) if step.role(name) != "into" and _may_exist(name, step)]
    lists_here = step.asks and not draft.work.files and (step.has("listing") or _asks_what_is_here(step))
    is_destination = step.orders("create") and all(step.role(name) == "inside" for name in named)
    if (named or lists_here) and not is_destination and _may_search(step, draft):
        _guess_unless(_asks_for_a_listing(step), draft)
        depth = None if step.has("tree") else 1
        for place in filters.places(step, draft.workspace):
            _search(draft, step, {"pattern": "*", "path": place, "depth": depth, "limit": MAX_LISTED})


def _is_bare(step: Step) -> bool:
    """As "*.log over 10 MB" is: no order, and nothing but what to look for."""
    return step.gives_no_order and len(step.other_words) <= 1


def _asks_for_a_listing(step: Step) -> bool:
    """ "What is in docs?" does. "Why does the build in docs fail?" and "compare a.md with those in docs" do not."""
    is_about_it = len(step.other_words) <= 2 and not roles.files(step)
    return (
        step.has("listing")
        or step.orders("list")
        or (step.asks and is_about_it)
        or (_is_bare(step) and not step.other_words)
    )


def _may_exist(folder: Name, step: Step) -> bool:
    return bool(folder.entries) or (step.asks and folder.text.startswith(("/", "~", ".")))


def _asks_what_is_here(step: Step) -> bool:
    is_about_here = step.has("files") or (step.has("workspace", "home", "folder") and not step.has("machine"))
    return is_about_here and len(step.other_words) <= 1 and not roles.says_that_file(step)
