"""Rules that list folders, search for files, and read what a search turns up."""

from ..draft import MAX_WORDS_CHARS, Draft, rule
from ..graph import Argument, Ref, Task
from ..intent import roles
from ..language import filters
from ..language.clause import Clause, Name
from ..language.note_mentions import KINDS

MAX_LISTED = 100
MAX_SEARCHES = 8
TROUBLE = "error|exception|fatal|fail|traceback|warn"
BEST_HITS = 2


def _may_search(clause: Clause, draft: Draft) -> bool:
    if clause.mood != "asked" or clause.orders("schedule", "remember") or _is_about_notes_alone(clause):
        return False
    return not draft.work.search and draft.count("search_files") < MAX_SEARCHES


def _is_about_notes_alone(clause: Clause) -> bool:
    return bool(clause.named(*KINDS)) and not clause.named("path", "glob") and not clause.has("file", "files", "folder")


def _search(draft: Draft, clause: Clause, arguments: dict[str, Argument]) -> None:
    needs = draft.after(clause) if clause.asks else []
    draft.work.on_files = True
    task = draft.add("search_files", arguments, needs)
    draft.work.search = draft.work.search or task


def _guess_unless(is_asked_for: bool, draft: Draft) -> None:
    if not is_asked_for:
        draft.guess("mentioned-in-passing", "a folder or a name that the request mentions")


@rule("part-of-a-large-file", "part of a large file")
def large_file(clause: Clause, draft: Draft) -> None:
    for name in roles.files(clause):
        if not name.entry or not roles.wants_text(clause) or not roles.is_no_use_from_the_top(name, clause):
            continue
        path = name.entry.path
        if roles.wants_the_end(clause, name):
            # `read_file` counts from the top, and the evidence has no line counts.
            draft.add(
                "terminal", {"goal": clause.text[:MAX_WORDS_CHARS], "path": path}, draft.after(clause), effect="read"
            )
        elif roles.seeks_trouble(name, clause):
            _search(draft, clause, {"pattern": TROUBLE, "target": "content", "path": path, "ignore_case": True})
        else:
            _search(draft, clause, {"pattern": "*", "path": path, "sort": "largest"})


@rule("search-by-content", "search by content")
def by_content(clause: Clause, draft: Draft) -> None:
    text = filters.sought_text(clause) if clause.asks or roles.seeks_files(clause) else None
    if not text or not _looks_in_files(clause) or not _may_search(clause, draft):
        return
    inside = [name.entry for name in roles.files(clause) if name.entry]
    # Small files are read whole instead.
    if roles.files(clause) and all(entry.size <= roles.SMALL_FILE_BYTES for entry in inside):
        return
    for place in [entry.path for entry in inside] or filters.places(clause, draft.workspace):
        for glob in ["*"] if inside else filters.globs(clause):
            arguments = {"pattern": filters.literal(text), "target": "content", "path": place}
            narrowing = {"file_glob": None if glob == "*" else glob, "ignore_case": text.islower() or None}
            _search(draft, clause, {**arguments, **narrowing})


def _looks_in_files(clause: Clause) -> bool:
    """Whether a text is sought in files, as in "find the files about tax", and not as in "tell me about tax"."""
    if clause.has("about") and not clause.has("file", "files", "document") and not roles.folders(clause):
        return False
    if roles.is_about_files(clause) or clause.has("defined"):
        return True
    has_exact_text = bool(clause.named("quotation", "identifier")) or clause.has("containing")
    return clause.orders("find") and has_exact_text and not clause.has("web")


@rule("identifier-in-the-request", "identifier in the request")
def by_identifier(clause: Clause, draft: Draft) -> None:
    """Searches for an identifier, unless the request names a file, which is the better lead."""
    names = _identifiers(clause)
    is_wanted = clause.asks or clause.orders("edit", "move", "remove") or clause.has("code")
    if not names or not is_wanted or not _may_search(clause, draft) or draft.names_a_file:
        return
    is_yet_to_be_written = clause.orders("create") and clause.role(clause.names[0]) != "source"
    if not is_yet_to_be_written:
        _guess_unless(clause.orders("find") or clause.has("defined", "used"), draft)
        place = filters.places(clause, draft.workspace)[0]
        _search(draft, clause, {"pattern": rf"\b{filters.literal(names[0])}\b", "target": "content", "path": place})


def _identifiers(clause: Clause) -> list[str]:
    """The clause's identifiers that are likely to be the workspace's own."""
    names = [name.text for name in clause.named("identifier")]
    names += [name.text for name in clause.named("quotation") if clause.has("code") and name.text.isidentifier()]
    if not clause.has("defined", "used") and not clause.orders("find"):
        names = [name for name in names if not name.endswith(("Error", "Exception"))]
    if clause.has("code", "used", "workspace"):
        return names
    # A capitalised one may be a brand, such as PayPal.
    return [name for name in names if "_" in name or name.isupper() or not name[0].isupper()]


@rule("search-by-name,-age-or-size", "search by name, age or size")
def by_properties(clause: Clause, draft: Draft) -> None:
    is_sought = clause.orders("find") and (clause.named("path") or clause.has("workspace"))
    if draft.work.files or not (is_sought or roles.seeks_files(clause)) or not _may_search(clause, draft):
        return
    globs, properties = filters.globs(clause), filters.properties(clause)
    if _needs_a_search(clause, draft, is_narrow=bool(properties) or globs != ["*"]):
        _guess_unless(clause.asks or clause.is_bare, draft)
        for place in filters.places(clause, draft.workspace):
            for glob in globs:
                _search(draft, clause, {"pattern": glob, "path": place, **properties})


def _needs_a_search(clause: Clause, draft: Draft, is_narrow: bool) -> bool:
    if roles.points_back(clause) and draft.earlier.on_files and not is_narrow:
        return False
    if clause.asks:
        is_a_listing = roles.folders(clause) or (
            _asks_what_is_here(clause) and not clause.has("tree", "count", "every")
        )
        return is_narrow or clause.orders("find") or not is_a_listing
    if roles.only_creates(clause) and not clause.orders("convert") and not clause.has("every", "attribute"):
        return False
    is_selective = clause.has("every", "seconds", "bytes", "newest", "largest") or clause.orders("remove", "move")
    if not is_selective and not roles.folders(clause):
        return False
    # In a longer request, a mere statement must say where the files are or what they are called.
    is_pointed = is_narrow and bool(roles.folders(clause) or clause.named("glob") or clause is draft.clauses[0])
    return is_pointed or clause.verb is not None or len(draft.clauses) == 1


@rule("folder-in-the-request", "folder in the request")
def listing(clause: Clause, draft: Draft) -> None:
    named = [name for name in roles.folders(clause) if clause.role(name) != "into" and _may_exist(name, clause)]
    lists_here = clause.asks and not draft.work.files and (clause.has("listing") or _asks_what_is_here(clause))
    is_destination = clause.orders("create") and all(clause.role(name) == "inside" for name in named)
    if (named or lists_here) and not is_destination and _may_search(clause, draft):
        _guess_unless(_asks_for_a_listing(clause), draft)
        depth = None if clause.has("tree") else 1
        for place in filters.places(clause, draft.workspace):
            _search(draft, clause, {"pattern": "*", "path": place, "depth": depth, "limit": MAX_LISTED})


def _asks_for_a_listing(clause: Clause) -> bool:
    """Whether the listing itself is wanted, as in "what is in docs?", and the folder not just mentioned."""
    is_about_it = len(clause.other_words) <= 2 and not roles.files(clause)
    is_alone = clause.gives_no_order and not clause.other_words
    return clause.has("listing") or clause.orders("list") or (clause.asks and is_about_it) or is_alone


def _may_exist(folder: Name, clause: Clause) -> bool:
    return bool(folder.entries) or (clause.asks and folder.text.startswith(("/", "~", ".")))


def _asks_what_is_here(clause: Clause) -> bool:
    is_about_here = clause.has("files") or (clause.has("workspace", "home", "folder") and not clause.has("machine"))
    return is_about_here and len(clause.other_words) <= 1 and not roles.says_that_file(clause)


@rule("best-hits-of-the-search", "best hits of the search")
def best_hits(clause: Clause, draft: Draft) -> None:
    if draft.work.files or clause.mood != "asked":
        return
    inherited = draft.earlier.search if not draft.earlier.files and roles.points_back(clause) else None
    if not (task := draft.work.search or inherited):
        return
    draft.work.search = task
    search, is_inherited = draft.tasks[task], task == inherited
    if not _has_best_hits(search, clause, is_inherited):
        return
    is_one_file = clause.has("file") and not clause.has("files")
    opens_them = clause.orders("read", "show") and (is_inherited or is_one_file)
    if opens_them or roles.works_on_contents(clause):
        if not (opens_them or is_inherited or clause.orders("judge")):
            draft.guess("likely-hit", "a hit of the search that may hold the answer")
        for hit in range(1 if _wants_one_hit(search, clause) else BEST_HITS):
            draft.add("read_file", {"path": Ref(task=task, hit=hit)}, [task])


def _has_best_hits(search: Task, clause: Clause, is_inherited: bool) -> bool:
    if search.arguments.get("kind") == "folder":
        return False
    return search.arguments.get("target") == "content" or (clause.asks and ("sort" in search.arguments or is_inherited))


def _wants_one_hit(search: Task, clause: Clause) -> bool:
    is_superlative = "sort" in search.arguments and not clause.has("files", "them")
    is_for_an_identifier = "\\b" in str(search.arguments["pattern"])
    return clause.has("it") or is_superlative or is_for_an_identifier
