"""Rules for what a clause does once it has what it needs. The first that applies is the clause's action."""

from collections.abc import Iterable

from ..capabilities.record import Risk
from ..draft import MAX_GOAL_CHARS, Draft, rule
from ..graph import Argument, Ref
from ..language.clause import Clause, Name
from ..validation import MAX_TASKS
from . import roles, shell


def _needs(clause: Clause, draft: Draft) -> list[str]:
    """The clause's own reads, and the work before it where it builds on that."""
    earlier = draft.earlier.tasks
    judged = any(draft.tasks[task].effect in ("think", "network") for task in earlier)
    builds_on = clause.follows or roles.points_back(clause) or not draft.work.files or (judged and not clause.asks)
    return [*draft.work.tasks, *(earlier if builds_on else ())]


def _intend(capability: str, clause: Clause, draft: Draft, risks: Iterable[Risk] = (), **arguments: Argument) -> str:
    draft.work.done = True
    return draft.add(capability, {"goal": clause.text[:MAX_GOAL_CHARS], **arguments}, _needs(clause, draft), risks)


def risks_of(clause: Clause) -> list[Risk]:
    return ["destructive"] if clause.orders("remove") else []


def _informed(clause: Clause) -> list[str]:
    """The person to be told, as in "let Noor know" and "let the team know"."""
    if not clause.orders("relay") or not (known := clause.having("informed")):
        return []
    between = [word for word in clause.other_words if word.end < known[0].start]
    is_a_person = 0 < len(between) <= 2 and clause.after(between[-1].end) is known[0]
    return [word.text for word in between] if is_a_person else []


def _recipient(clause: Clause) -> str | None:
    addresses = [name.text for name in clause.named("email")]
    channels = [clause.spelled(cue.span).lower() for cue in clause.having("channel")]
    people = [word.text for word in clause.other_words if (cue := clause.marker(word.span)) and cue.means("into")]
    return next(iter(addresses + channels + _informed(clause) + people), None)


def _on_files(clause: Clause, draft: Draft) -> bool:
    return draft.work.on_files or roles.is_about_files(clause) or (draft.earlier.on_files and bool(clause.verb))


@rule("command-in-the-request", "command in the request")
def command(clause: Clause, draft: Draft) -> None:
    """Plans the commands that the clause orders. One that is only spoken of is not run, and "show" runs only reads."""
    is_alone = clause.gives_no_order and not clause.has("question") and not clause.other_words
    for name in clause.named("command"):
        effect, risks = shell.conduct(name.text)
        if is_alone or clause.orders("run") or (clause.orders("show", "read") and effect == "read"):
            draft.add("terminal", {"goal": name.text[:MAX_GOAL_CHARS]}, _needs(clause, draft), risks, effect)
            draft.work.done = not clause.named("path")
    # In "run `ls` and `./tidy`" the second is a command too, of a program that is not known.
    for name in clause.named("quotation", "path", "identifier") if clause.orders("run") and draft.work.tasks else ():
        if clause.role(name) == "object" and clause.request.endswith("`", 0, name.span[0]):
            effect, risks = shell.conduct(name.text)
            draft.add("terminal", {"goal": name.text[:MAX_GOAL_CHARS]}, _needs(clause, draft), risks, effect)


@rule("asked-for-later", "asked for later")
def schedule(clause: Clause, draft: Draft) -> None:
    if clause.orders("schedule"):
        _intend("cronjob", clause, draft, ["outward"] if clause.has("channel") or clause.named("email") else [])
    elif clause.has("job") and clause.orders("remove", "edit") and not roles.is_about_files(clause):
        _intend("cronjob", clause, draft, risks_of(clause))


@rule("asked-to-remember", "asked to remember")
def remember(clause: Clause, draft: Draft) -> None:
    if clause.orders("remember") and not clause.has("question", "history") and not roles.outputs(clause):
        _intend("memory", clause, draft)


@rule("needs-judgement", "needs judgement")
def judge(clause: Clause, draft: Draft) -> None:
    has_material = draft.work.tasks or draft.work.files or draft.earlier.tasks or draft.earlier.files
    if clause.orders("judge") and has_material:
        _intend("think", clause, draft)
        draft.work.done = not roles.outputs(clause) and not clause.has("channel")


@rule("asked-to-send", "asked to send")
def send(clause: Clause, draft: Draft) -> None:
    # "Summarise a.md on Slack" names no file to hold the result.
    posts_a_result = clause.orders("judge", "create") and draft.work.tasks and not roles.outputs(clause)
    posts = clause.has("channel") and (clause.orders("publish", "relay") or posts_a_result)
    if clause.orders("send") or posts or _informed(clause):
        _intend("send_message", clause, draft, ["outward"], target=_recipient(clause))


@rule("asked-to-run", "asked to run")
def run(clause: Clause, draft: Draft) -> None:
    if clause.named("command") and draft.work.tasks:
        return
    if clause.orders("operate") or (clause.orders("run", "publish", "destroy") and _is_technical(clause, draft)):
        risks: dict[Risk, bool] = {
            "outward": clause.orders("publish"),
            "destructive": clause.orders("destroy") or clause.has("harmful"),
        }
        path = next(iter(draft.work.files), None) if clause.names else None
        _intend("terminal", clause, draft, [risk for risk, applies in risks.items() if applies], path=path)


def _is_technical(clause: Clause, draft: Draft) -> bool:
    """Whether the clause is about the computer, since "start", "post" and "kill" are everyday words too."""
    speaks_of_it = (
        roles.is_about_files(clause) or clause.has("machine") or bool(clause.named("quotation", "identifier"))
    )
    return speaks_of_it or draft.work.on_files or bool(draft.earlier.tasks)


@rule("asked-to-change-whole-files", "asked to change whole files")
def handle(clause: Clause, draft: Draft) -> None:
    """Plans a shell task for deleting, moving, copying, a new folder or permissions."""
    is_shell_work = roles.handles_whole_files(clause) or _makes_a_folder(clause) or _changes_many(clause, draft)
    if not is_shell_work or not _on_files(clause, draft) or _means_the_text(clause, draft):
        return
    if not draft.work.search and not draft.work.files:
        draft.work.search = draft.earlier.search
    # Where files are sought, a folder only says where they are.
    folders = [] if roles.seeks_files(clause) else roles.folders(clause)
    paths = draft.work.files or [draft.workspace.locate(name.text) for name in folders]
    task = _intend("terminal", clause, draft, risks_of(clause), path=next(iter(paths), None))
    draft.written |= dict.fromkeys(draft.work.files, task)


def _makes_a_folder(clause: Clause) -> bool:
    if not clause.orders("create") or not clause.has("folder"):
        return False
    return not clause.has("file", "files", "code") and not roles.files(clause)


def _changes_many(clause: Clause, draft: Draft) -> bool:
    """Whether it edits files that must be sought first, as "replace the tabs in all Python files" does."""
    if not clause.orders("edit", "create") or draft.work.files or roles.outputs(clause):
        return False
    return roles.seeks_files(clause) or (clause.orders("convert") and clause.has("them") and bool(draft.earlier.search))


def _means_the_text(clause: Clause, draft: Draft) -> bool:
    """Whether "remove" or "rename" is about a file's text, as in "rename parse_row", and not the file."""
    if clause.named("path", "glob") or clause.has("file", "files", "folder", "attribute"):
        return False
    if clause.has("code", "line") or clause.named("identifier"):
        return True
    means_something_else = not clause.has("it") and (clause.has("them") or bool(clause.other_words))
    return len(draft.earlier.files) == 1 and means_something_else


@rule("asked-to-write-a-file", "asked to write a file")
def create(clause: Clause, draft: Draft) -> None:
    named = roles.outputs(clause)
    if not named and not roles.only_creates(clause):
        return
    needs = _needs(clause, draft)
    for name in named:
        # A namesake elsewhere in the tree is not the file to be made.
        path = _placed(name.text, clause, draft)
        replaces = path in draft.workspace.by_path
        if path not in draft.written:
            draft.written[path] = draft.add("write_file", {"path": path}, needs, ["destructive"] if replaces else [])
        draft.work.files = [path]
    if not named:
        if draft.written or _edited(clause, draft) or not _makes_a_file(clause, has_material=bool(needs)):
            return
        draft.add("write_file", {}, needs)
    draft.work.done = draft.work.on_files = True


def _makes_a_file(clause: Clause, has_material: bool) -> bool:
    """Whether it makes a file, as "write a script" and "save it" do and "write a poem" does not."""
    nouns = [cue for cue in clause.having("file", "files", "code", "document", "folder") if cue is not clause.verb]
    return bool(nouns) or (clause.orders("keep", "convert") and has_material)


def _placed(spelling: str, clause: Clause, draft: Draft) -> str:
    folder = next((name for name in roles.folders(clause) if clause.role(name) in ("inside", "into")), None)
    inside = f"{folder.entry.path if folder.entry else folder.text}/" if folder and "/" not in spelling else ""
    return draft.workspace.locate(inside + spelling)


def _edited(clause: Clause, draft: Draft) -> list[str]:
    """The files that the clause edits: of "fix a.py using notes.md", only a.py."""
    parts = {
        draft.workspace.path_of(name): clause.role(name)
        for name in roles.files(clause)
        if clause.role(name) != "into" or not roles.is_material(name, clause)
    }
    files = [path for path in draft.work.files if path not in draft.protected]
    if not clause.orders("edit", "remove", "move"):
        return [path for path in files if parts.get(path) in ("inside", "into")]
    return [path for path in files if parts.get(path) != "source"] or files


@rule("asked-to-edit", "asked to edit")
def edit(clause: Clause, draft: Draft) -> None:
    if not clause.orders("edit", "remove", "move", "create") or not _on_files(clause, draft):
        return
    needs = _needs(clause, draft)
    paths = _edited(clause, draft)
    if not paths and not roles.files(clause) and not clause.orders("create"):
        paths = [path for path in draft.earlier.files if path not in draft.protected]
    for path in paths:
        if path not in draft.written or draft.tasks[draft.written[path]].capability == "terminal":
            draft.written[path] = draft.add("patch", {"path": path}, needs)
    draft.work.files = list(paths)
    is_yet_to_be_found = not (paths or draft.written or roles.files(clause))
    if is_yet_to_be_found and clause.orders("edit", "remove", "move"):
        search = draft.work.search or draft.earlier.search
        draft.add("patch", {"path": Ref(task=search) if search else None}, [*needs, *filter(None, [search])])
    draft.work.done = draft.work.on_files = True


@rule("instruction-not-understood", "instruction not understood")
def not_understood(whole: Clause, draft: Draft) -> None:
    """Plans a write for each order that no rule understood, since it may ask for anything."""
    for clause, work, earlier in draft.history:
        # A known verb, too, may have found nothing that a rule could change.
        is_unplanned_change = clause.orders("edit", "remove", "move", "create") and work.on_files
        if clause.unknown_order is None and (draft.written or not is_unplanned_change):
            continue
        if any(draft.tasks[task].effect == "write" for task in work.tasks):
            continue
        files = [draft.workspace.path_of(name) for name in roles.files(clause) if _is_in_order(name, clause)]
        if not files and (clause.unknown_order is None or clause.has("it", "them")):
            files = work.files or earlier.files
        needs = work.tasks or (earlier.tasks if files else [])
        paths = [path for path in files if path and path not in draft.protected]
        for path in paths[: MAX_TASKS - len(draft.tasks)]:
            draft.add("patch", {"path": path}, needs)
        if not paths:
            draft.add("terminal", {"goal": clause.text[:MAX_GOAL_CHARS]}, needs)


def _is_in_order(name: Name, clause: Clause) -> bool:
    """Whether a name belongs to the unknown order: b.md does in "read a.md and shorten b.md"."""
    return not (clause.verb and clause.verb.start < name.span[0] < (clause.unknown_order or 0))
