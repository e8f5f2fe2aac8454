"""Rules that list folders and search for files, and read what that turns up."""

from fnmatch import fnmatchcase

from ..graph import Argument, Ref
from . import filters, roles
from .draft import MAX_WORDS_CHARS, Draft, rule
from .note_mentions import KINDS
from .reading import SMALL_FILE_BYTES, is_no_use_from_the_top, seeks_trouble, wants_text
from .step import Name, Step
from .workspace import BINARIES, extension

BEST_HITS = 2
MAX_FOLDER_FILES = 8
MAX_MENTIONED_FILES = 3
MAX_FOLDER_BYTES = 7_000
MAX_LISTED = 100
MAX_SEARCHES = 8
TROUBLE = "error|exception|fatal|fail|traceback|warn"


def _may_search(step: Step, draft: Draft) -> bool:
    if step.named(*KINDS) and not step.named("path", "glob") and not step.has("file", "files", "folder"):
        return False
    is_open = step.mood == "asked" and not draft.work.search and not draft.work.done
    return is_open and not step.orders("schedule", "remember") and draft.count("search_files") < MAX_SEARCHES


def _search(draft: Draft, step: Step, arguments: dict[str, Argument]) -> str:
    task = draft.add("search_files", arguments, draft.after(step) if step.asks else [])
    draft.work.search = draft.work.search or task
    draft.work.on_files = True
    return task


@rule("part of a large file")
def large_file(step: Step, draft: Draft) -> None:
    for name in roles.files(step):
        if not name.entry or not wants_text(step) or not is_no_use_from_the_top(name, step):
            continue
        path = name.entry.path
        if roles.wants_the_end(step, name):
            # `read_file` counts from the top, and the evidence has no line counts.
            draft.add("terminal", {"goal": step.text[:MAX_WORDS_CHARS], "path": path}, draft.after(step), effect="read")
        elif seeks_trouble(name, step):
            _search(draft, step, {"pattern": TROUBLE, "target": "content", "path": path, "ignore_case": True})
        else:
            _search(draft, step, {"pattern": "*", "path": path, "sort": "largest"})


@rule("search by content")
def by_content(step: Step, draft: Draft) -> None:
    text = filters.sought_text(step) if step.asks or roles.seeks_files(step) else None
    inside = [name.entry for name in roles.files(step) if name.entry]
    is_local = (
        roles.is_about_files(step)
        or step.has("defined")
        or (
            step.orders("find")
            and (step.named("quotation", "identifier") or step.has("containing"))
            and not step.has("web")
        )
    )
    if (
        not text
        or not is_local
        or not _may_search(step, draft)
        or (step.has("about") and not step.has("file", "files", "document") and not roles.folders(step))
    ):
        return
    if roles.files(step) and all(entry.size <= SMALL_FILE_BYTES for entry in inside):
        return
    for place in [entry.path for entry in inside] or filters.places(step, draft.workspace):
        for glob in ["*"] if inside else filters.globs(step):
            arguments = {"pattern": filters.literal(text), "target": "content", "path": place}
            narrowing = {"file_glob": None if glob == "*" else glob, "ignore_case": text.islower() or None}
            _search(draft, step, {**arguments, **narrowing})


@rule("identifier in the request")
def by_identifier(step: Step, draft: Draft) -> None:
    """Only where no file is named, since the name would be the better lead."""
    names = [name.text for name in step.named("identifier")]
    names += [name.text for name in step.named("quotation") if step.has("code") and name.text.isidentifier()]
    # A capitalised one may be a brand, such as PayPal.
    if not step.has("defined", "used") and not step.orders("find"):
        names = [name for name in names if not name.endswith(("Error", "Exception"))]
    is_code = step.has("code", "used", "workspace")
    names = [name for name in names if is_code or "_" in name or name.isupper() or not name[0].isupper()]
    wanted = step.asks or step.orders("edit", "move", "remove") or step.has("code")
    if names and wanted and _may_search(step, draft) and not any(roles.files(other) for other in draft.steps):
        place = filters.places(step, draft.workspace)[0]
        if not step.orders("create") or step.role(step.names[0]) == "source":
            _search(draft, step, {"pattern": rf"\b{filters.literal(names[0])}\b", "target": "content", "path": place})


@rule("search by name, age or size")
def by_properties(step: Step, draft: Draft) -> None:
    is_sought = step.orders("find") and (step.named("path") or step.has("workspace"))
    if draft.work.files or not (is_sought or roles.seeks_files(step)) or not _may_search(step, draft):
        return
    globs, properties = filters.globs(step), filters.properties(step)
    if _needs_a_search(step, draft, is_narrow=bool(properties) or globs != ["*"]):
        for place in filters.places(step, draft.workspace):
            for glob in globs:
                _search(draft, step, {"pattern": glob, "path": place, **properties})


def _needs_a_search(step: Step, draft: Draft, is_narrow: bool) -> bool:
    if roles.points_back(step) and draft.earlier.on_files and not is_narrow:
        return False
    if step.asks:
        is_a_listing = roles.folders(step) or (_asks_what_is_here(step) and not step.has("tree", "count", "every"))
        return is_narrow or step.orders("find") or not is_a_listing
    if step.orders("create") and not step.orders("edit", "convert") and not step.has("every", "attribute"):
        return False
    picks = (
        step.has("every", "seconds", "bytes", "newest", "largest")
        or step.orders("remove", "move")
        or bool(roles.folders(step))
    )
    # In a longer request, a mere statement must say where the files are or what they are called.
    is_pointed = is_narrow and bool(roles.folders(step) or step.named("glob") or step is draft.steps[0])
    return picks and (is_pointed or step.verb is not None or len(draft.steps) == 1)


@rule("folder in the request")
def listing(step: Step, draft: Draft) -> None:
    named = [name for name in roles.folders(step) if step.role(name) != "into" and _may_exist(name, step)]
    lists_here = step.asks and (step.has("listing") or _asks_what_is_here(step)) and not draft.work.files
    is_destination = step.orders("create") and all(step.role(name) == "inside" for name in named)
    if is_destination and (draft.workspace.evidence.earlier_turns or draft.is_errand):
        return
    if (named or lists_here) and _may_search(step, draft):
        depth = None if step.has("tree") else 1
        for place in filters.places(step, draft.workspace):
            _search(draft, step, {"pattern": "*", "path": place, "depth": depth, "limit": MAX_LISTED})


def _may_exist(folder: Name, step: Step) -> bool:
    return bool(folder.entries) or (step.asks and folder.text.startswith(("/", "~", ".")))


def _asks_what_is_here(step: Step) -> bool:
    is_plain = len(step.other_words()) <= 1 and not roles.says_that_file(step)
    return (step.has("files") and is_plain) or (
        step.has("workspace", "home", "folder") and is_plain and not step.has("machine")
    )


@rule("few files in the folder")
def folder_contents(step: Step, draft: Draft) -> None:
    """A listing is enough for "what is in docs?", but not for "summarise docs"."""
    task = draft.work.search or _inherited_search(step, draft)
    search = draft.tasks[task].arguments if task else {}
    # "Write parse.py. The tests are in tests/" states where the material is.
    is_material = not step.verb and step.mood == "asked" and any(o.orders("create", "edit") for o in draft.steps)
    if not task or search.keys() - {"pattern", "path", "depth", "limit"}:
        return
    if not (_wants_the_text_of_hits(step) or (is_material and not step.has("question"))):
        return
    if search["path"] == "." and search["pattern"] == "*" and not step.has("every"):
        return
    files = [
        entry
        for entry in draft.workspace.below(str(search["path"]))
        if entry.kind == "file" and entry.size and extension(entry.path) not in BINARIES
        if fnmatchcase(entry.path.rpartition("/")[2], str(search["pattern"]).rpartition("/")[2])
        if "/" not in str(search["pattern"]) or fnmatchcase(entry.path, str(search["pattern"]).replace("**/", "*"))
    ]
    most = MAX_FOLDER_FILES if _wants_the_text_of_hits(step) else MAX_MENTIONED_FILES
    if len(files) <= most and sum(entry.size for entry in files) <= MAX_FOLDER_BYTES:
        for entry in files:
            draft.read(entry.path, [task])
        draft.work.files += [entry.path for entry in files if entry.path not in draft.off_limits]


def _inherited_search(step: Step, draft: Draft) -> str | None:
    return draft.earlier.search if roles.points_back(step) and not draft.earlier.files else None


def _wants_the_text_of_hits(step: Step) -> bool:
    if not wants_text(step) or step.has("count") or step.orders("find", "show", "send"):
        return False
    if step.orders("create") and not step.orders("edit"):
        return any(step.role(name) == "source" for name in step.names)
    if step.verb:
        return step.has("every") or all(step.role(name) != "object" for name in roles.files(step))
    has_subject = len(step.other_words()) > 1 or bool(step.named("identifier"))
    return step.has("question") and has_subject and not step.has("files", "used")


@rule("best hits of the search")
def best_hits(step: Step, draft: Draft) -> None:
    inherited = _inherited_search(step, draft)
    search = draft.work.search or inherited
    if not search or draft.work.files or step.mood != "asked":
        return
    draft.work.search = search
    arguments = draft.tasks[search].arguments
    is_ranked = arguments.get("target") == "content" or (step.asks and ("sort" in arguments or search == inherited))
    opens = step.orders("read", "show") and (search == inherited or (step.has("file") and not step.has("files")))
    if is_ranked and arguments.get("kind") != "folder" and (opens or _wants_the_text_of_hits(step)):
        is_single = (
            step.has("it")
            or ("sort" in arguments and not step.has("files", "them"))
            or "\\b" in str(arguments["pattern"])
        )
        for hit in range(1 if is_single else BEST_HITS):
            draft.add("read_file", {"path": Ref(task=search, hit=hit)}, [search])
