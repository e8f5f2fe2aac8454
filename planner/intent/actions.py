"""Rules for what a step does once it has what it needs. The first that applies is the step's action."""

from collections.abc import Iterable

from ..capabilities.record import Risk
from ..draft import MAX_GOAL_CHARS, Draft, rule
from ..graph import Argument, Ref
from ..language.step import Name, Step
from ..validation import MAX_TASKS
from . import roles, shell


def _needs(step: Step, draft: Draft) -> list[str]:
    """The step's own reads, and the work before it where it builds on that."""
    earlier = draft.earlier.tasks
    judged = any(draft.tasks[task].effect in ("think", "network") for task in earlier)
    builds_on = step.follows or roles.points_back(step) or not draft.work.files or (judged and not step.asks)
    return [*draft.work.tasks, *(earlier if builds_on else ())]


def _intend(capability: str, step: Step, draft: Draft, risks: Iterable[Risk] = (), **arguments: Argument) -> str:
    draft.work.done = True
    return draft.add(capability, {"goal": step.text[:MAX_GOAL_CHARS], **arguments}, _needs(step, draft), risks)


def risks_of(step: Step) -> list[Risk]:
    return ["destructive"] if step.orders("remove") else []


def _informed(step: Step) -> list[str]:
    """Who it is in "let Noor know" and "let the team know"."""
    if not step.orders("relay") or not (known := step.having("informed")):
        return []
    between = [word for word in step.other_words if word.end < known[0].start]
    is_a_person = 0 < len(between) <= 2 and step.after(between[-1].end) is known[0]
    return [word.text for word in between] if is_a_person else []


def _recipient(step: Step) -> str | None:
    addresses = [name.text for name in step.named("email")]
    channels = [step.spelled(cue.span).lower() for cue in step.having("channel")]
    people = [word.text for word in step.other_words if (cue := step.marker(word.span)) and cue.means("into")]
    return next(iter(addresses + channels + _informed(step) + people), None)


def _on_files(step: Step, draft: Draft) -> bool:
    return draft.work.on_files or roles.is_about_files(step) or (draft.earlier.on_files and bool(step.verb))


@rule("command-in-the-request", "command in the request")
def command(step: Step, draft: Draft) -> None:
    """One that is merely spoken of is not run, and "show me" runs only what looks."""
    is_alone = step.gives_no_order and not step.has("question") and not step.other_words
    for name in step.named("command"):
        effect, risks = shell.conduct(name.text)
        if is_alone or step.orders("run") or (step.orders("show", "read") and effect == "read"):
            draft.add("terminal", {"goal": name.text[:MAX_GOAL_CHARS]}, _needs(step, draft), risks, effect)
            draft.work.done = not step.named("path")
    # In "run `ls` and `./tidy`" the second is a command too, of a program that is not known.
    for name in step.named("quotation", "path", "identifier") if step.orders("run") and draft.work.tasks else ():
        if step.role(name) == "object" and step.request.endswith("`", 0, name.span[0]):
            effect, risks = shell.conduct(name.text)
            draft.add("terminal", {"goal": name.text[:MAX_GOAL_CHARS]}, _needs(step, draft), risks, effect)


@rule("asked-for-later", "asked for later")
def schedule(step: Step, draft: Draft) -> None:
    if step.orders("schedule"):
        _intend("cronjob", step, draft, ["outward"] if step.has("channel") or step.named("email") else [])
    elif step.has("job") and step.orders("remove", "edit") and not roles.is_about_files(step):
        _intend("cronjob", step, draft, risks_of(step))


@rule("asked-to-remember", "asked to remember")
def remember(step: Step, draft: Draft) -> None:
    if step.orders("remember") and not step.has("question", "history") and not roles.outputs(step):
        _intend("memory", step, draft)


@rule("needs-judgement", "needs judgement")
def judge(step: Step, draft: Draft) -> None:
    has_material = draft.work.tasks or draft.work.files or draft.earlier.tasks or draft.earlier.files
    if step.orders("judge") and has_material:
        _intend("think", step, draft)
        draft.work.done = not roles.outputs(step) and not step.has("channel")


@rule("asked-to-send", "asked to send")
def send(step: Step, draft: Draft) -> None:
    # "Summarise a.md on Slack" names no file to hold the result.
    posts_a_result = step.orders("judge", "create") and draft.work.tasks and not roles.outputs(step)
    posts = step.has("channel") and (step.orders("publish", "relay") or posts_a_result)
    if step.orders("send") or posts or _informed(step):
        _intend("send_message", step, draft, ["outward"], target=_recipient(step))


@rule("asked-to-run", "asked to run")
def run(step: Step, draft: Draft) -> None:
    if step.named("command") and draft.work.tasks:
        return
    if step.orders("operate") or (step.orders("run", "publish", "destroy") and _is_technical(step, draft)):
        risks: dict[Risk, bool] = {
            "outward": step.orders("publish"),
            "destructive": step.orders("destroy") or step.has("harmful"),
        }
        path = next(iter(draft.work.files), None) if step.names else None
        _intend("terminal", step, draft, [risk for risk, applies in risks.items() if applies], path=path)


def _is_technical(step: Step, draft: Draft) -> bool:
    """Verbs such as "start", "post" and "kill" are everyday words too."""
    speaks_of_it = roles.is_about_files(step) or step.has("machine") or bool(step.named("quotation", "identifier"))
    return speaks_of_it or draft.work.on_files or bool(draft.earlier.tasks)


@rule("asked-to-change-whole-files", "asked to change whole files")
def handle(step: Step, draft: Draft) -> None:
    """Deleting, moving, copying, a new folder and permissions all take the shell."""
    is_shell_work = roles.handles_whole_files(step) or _makes_a_folder(step) or _changes_many(step, draft)
    if not is_shell_work or not _on_files(step, draft) or _means_the_text(step, draft):
        return
    if not draft.work.search and not draft.work.files:
        draft.work.search = draft.earlier.search
    # Where files are sought, a folder only says where they are.
    folders = [] if roles.seeks_files(step) else roles.folders(step)
    paths = draft.work.files or [draft.workspace.locate(name.text) for name in folders]
    task = _intend("terminal", step, draft, risks_of(step), path=next(iter(paths), None))
    draft.written |= dict.fromkeys(draft.work.files, task)


def _makes_a_folder(step: Step) -> bool:
    if not step.orders("create") or not step.has("folder"):
        return False
    return not step.has("file", "files", "code") and not roles.files(step)


def _changes_many(step: Step, draft: Draft) -> bool:
    """As in "replace the tabs in all Python files", and in "convert them" after a search."""
    if not step.orders("edit", "create") or draft.work.files or roles.outputs(step):
        return False
    return roles.seeks_files(step) or (step.orders("convert") and step.has("them") and bool(draft.earlier.search))


def _means_the_text(step: Step, draft: Draft) -> bool:
    """After "a.txt has blank lines", "remove them" is an edit, and so is "rename parse_row"."""
    if step.named("path", "glob") or step.has("file", "files", "folder", "attribute"):
        return False
    if step.has("code", "line") or step.named("identifier"):
        return True
    means_something_else = not step.has("it") and (step.has("them") or bool(step.other_words))
    return len(draft.earlier.files) == 1 and means_something_else


@rule("asked-to-write-a-file", "asked to write a file")
def create(step: Step, draft: Draft) -> None:
    named = roles.outputs(step)
    if not named and not roles.only_creates(step):
        return
    needs = _needs(step, draft)
    for name in named:
        # A namesake elsewhere in the tree is not the file to be made.
        path = _placed(name.text, step, draft)
        replaces = path in draft.workspace.by_path
        if path not in draft.written:
            draft.written[path] = draft.add("write_file", {"path": path}, needs, ["destructive"] if replaces else [])
        draft.work.files = [path]
    if not named:
        if draft.written or _edited(step, draft) or not _makes_a_file(step, has_material=bool(needs)):
            return
        draft.add("write_file", {}, needs)
    draft.work.done = draft.work.on_files = True


def _makes_a_file(step: Step, has_material: bool) -> bool:
    """ "Write a script" and "save it" do; "write a poem" does not."""
    nouns = [cue for cue in step.having("file", "files", "code", "document", "folder") if cue is not step.verb]
    return bool(nouns) or (step.orders("keep", "convert") and has_material)


def _placed(spelling: str, step: Step, draft: Draft) -> str:
    folder = next((name for name in roles.folders(step) if step.role(name) in ("inside", "into")), None)
    inside = f"{folder.entry.path if folder.entry else folder.text}/" if folder and "/" not in spelling else ""
    return draft.workspace.locate(inside + spelling)


def _edited(step: Step, draft: Draft) -> list[str]:
    """Of "fix a.py using notes.md", only a.py."""
    parts = {
        draft.workspace.path_of(name): step.role(name)
        for name in roles.files(step)
        if step.role(name) != "into" or not roles.is_material(name, step)
    }
    files = [path for path in draft.work.files if path not in draft.protected]
    if not step.orders("edit", "remove", "move"):
        return [path for path in files if parts.get(path) in ("inside", "into")]
    return [path for path in files if parts.get(path) != "source"] or files


@rule("asked-to-edit", "asked to edit")
def edit(step: Step, draft: Draft) -> None:
    if not step.orders("edit", "remove", "move", "create") or not _on_files(step, draft):
        return
    needs = _needs(step, draft)
    paths = _edited(step, draft)
    if not paths and not roles.files(step) and not step.orders("create"):
        paths = [path for path in draft.earlier.files if path not in draft.protected]
    for path in paths:
        if path not in draft.written or draft.tasks[draft.written[path]].capability == "terminal":
            draft.written[path] = draft.add("patch", {"path": path}, needs)
    draft.work.files = list(paths)
    is_yet_to_be_found = not (paths or draft.written or roles.files(step))
    if is_yet_to_be_found and step.orders("edit", "remove", "move"):
        search = draft.work.search or draft.earlier.search
        draft.add("patch", {"path": Ref(task=search) if search else None}, [*needs, *filter(None, [search])])
    draft.work.done = draft.work.on_files = True


@rule("instruction-not-understood", "instruction not understood")
def not_understood(whole: Step, draft: Draft) -> None:
    """It may ask for anything, so it must not pass for one that only reads."""
    for step, work, earlier in draft.history:
        # A known verb, too, may have found nothing that a rule could change.
        is_unplanned_change = step.orders("edit", "remove", "move", "create") and work.on_files
        if step.unknown_order is None and (draft.written or not is_unplanned_change):
            continue
        if any(draft.tasks[task].effect == "write" for task in work.tasks):
            continue
        files = [draft.workspace.path_of(name) for name in roles.files(step) if _is_in_order(name, step)]
        if not files and (step.unknown_order is None or step.has("it", "them")):
            files = work.files or earlier.files
        needs = work.tasks or (earlier.tasks if files else [])
        paths = [path for path in files if path and path not in draft.protected]
        for path in paths[: MAX_TASKS - len(draft.tasks)]:
            draft.add("patch", {"path": path}, needs)
        if not paths:
            draft.add("terminal", {"goal": step.text[:MAX_GOAL_CHARS]}, needs)


def _is_in_order(name: Name, step: Step) -> bool:
    """Not a.md in "read a.md and shorten b.md"."""
    return not (step.verb and step.verb.start < name.span[0] < (step.unknown_order or 0))
