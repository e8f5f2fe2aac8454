"""Rules for what a step does once it has what it needs. The first that applies is the step's action."""

from collections.abc import Iterable

from ..capabilities import Risk
from ..graph import Argument, Ref
from . import roles, shell
from .draft import Draft, rule
from .step import Step

MAX_GOAL_CHARS = 200


def _inputs(step: Step, draft: Draft) -> list[str]:
    """The step's own reads, and the work before it where it builds on that."""
    earlier = draft.earlier.tasks
    judged = any(draft.tasks[task].effect in ("think", "network") for task in earlier)
    builds_on = step.follows or roles.points_back(step) or not draft.work.files or (judged and not step.asks)
    return [*draft.work.tasks, *(earlier if builds_on else ())]


def _intend(capability: str, step: Step, draft: Draft, risks: Iterable[Risk] = (), **arguments: Argument) -> str:
    draft.work.done = True
    return draft.add(capability, {"goal": step.text[:MAX_GOAL_CHARS], **arguments}, _inputs(step, draft), risks)


def _recipient(step: Step) -> str | None:
    addresses = [name.text for name in step.named("email")]
    channels = [step.request[cue.start : cue.end].lower() for cue in step.having("channel")]
    people = [word.text for word in step.other_words() if (cue := step.marker(word[:2])) and cue.means("into")]
    return next(iter(addresses + channels + people), None)


def _on_files(step: Step, draft: Draft) -> bool:
    return draft.work.on_files or roles.is_about_files(step) or (draft.earlier.on_files and bool(step.verb))


@rule("command in the request")
def command(step: Step, draft: Draft) -> None:
    """One that is merely spoken of is not run, and "show me" runs only what looks."""
    is_alone = not step.verb and not step.has("question") and not step.other_words() and step.mood == "asked"
    for name in step.named("command"):
        effect, risks = shell.conduct(name.text)
        if is_alone or step.orders("run") or (step.orders("show", "read") and effect == "read"):
            draft.add("terminal", {"goal": name.text[:MAX_GOAL_CHARS]}, _inputs(step, draft), risks, effect)
            draft.work.done = not step.named("path")


@rule("asked for later")
def schedule(step: Step, draft: Draft) -> None:
    if step.orders("schedule"):
        _intend("cronjob", step, draft, ["outward"] if step.has("channel") or step.named("email") else [])
    elif step.has("job") and step.orders("remove", "edit") and not roles.is_about_files(step):
        _intend("cronjob", step, draft, ["destructive"] if step.orders("remove") else [])


@rule("asked to remember")
def remember(step: Step, draft: Draft) -> None:
    if step.orders("remember") and not step.has("question", "history") and not roles.outputs(step):
        _intend("memory", step, draft)


@rule("needs judgement")
def judge(step: Step, draft: Draft) -> None:
    has_material = draft.work.tasks or draft.work.files or draft.earlier.tasks or draft.earlier.files
    if step.orders("judge") and has_material:
        _intend("think", step, draft)
        draft.work.done = not roles.outputs(step) and not step.has("channel")


@rule("asked to send")
def send(step: Step, draft: Draft) -> None:
    posts = step.has("channel") and (
        step.orders("publish", "relay")
        or (step.orders("judge", "create") and not roles.outputs(step) and bool(draft.work.tasks))
    )
    if step.orders("send") or posts:
        _intend("send_message", step, draft, ["outward"], target=_recipient(step))


@rule("asked to run")
def run(step: Step, draft: Draft) -> None:
    if step.named("command") and draft.work.tasks:
        return
    is_technical = (
        roles.is_about_files(step)
        or step.has("machine")
        or step.named("quotation", "identifier")
        or draft.work.on_files
    )
    if step.orders("operate") or (step.orders("run", "publish", "destroy") and (is_technical or draft.earlier.tasks)):
        risks: dict[Risk, bool] = {
            "outward": step.orders("publish"),
            "destructive": step.orders("destroy") or step.has("harmful"),
        }
        path = next(iter(draft.work.files), None) if step.names else None
        _intend("terminal", step, draft, [risk for risk, applies in risks.items() if applies], path=path)


@rule("asked to change whole files")
def handle(step: Step, draft: Draft) -> None:
    """Deleting, moving, copying, a new folder and permissions all take the shell."""
    makes_folder = (
        step.orders("create") and step.has("folder") and not step.has("file", "files", "code") and not roles.files(step)
    )
    is_many = roles.seeks_files(step) or (step.orders("convert") and step.has("them") and draft.earlier.search)
    touches_all = step.orders("edit", "create") and is_many and not draft.work.files and not roles.outputs(step)
    is_shell_work = roles.handles_whole_files(step) or makes_folder or touches_all
    if not is_shell_work or not _on_files(step, draft) or _means_the_text(step, draft):
        return
    if draft.earlier.search and not draft.work.search and not draft.work.files:
        draft.work.search = draft.earlier.search
    paths = draft.work.files or [
        draft.workspace.locate(name.text) for name in roles.folders(step) if not roles.seeks_files(step)
    ]
    task = _intend(
        "terminal", step, draft, ["destructive"] if step.orders("remove") else [], path=next(iter(paths), None)
    )
    draft.written |= dict.fromkeys(draft.work.files, task)


def _means_the_text(step: Step, draft: Draft) -> bool:
    """After "a.txt has blank lines", "remove them" is an edit, and so is "rename parse_row"."""
    if step.named("path", "glob") or step.has("file", "files", "folder", "attribute"):
        return False
    return (
        step.has("code", "line")
        or bool(step.named("identifier"))
        or (len(draft.earlier.files) == 1 and not step.has("it") and (step.has("them") or bool(step.other_words())))
    )


@rule("asked to write a file")
def create(step: Step, draft: Draft) -> None:
    named = roles.outputs(step)
    needs = _inputs(step, draft)
    for name in named:
        # A namesake elsewhere in the tree is not the file to be made.
        path = _placed(name.text, step, draft)
        replaces = path in draft.workspace.by_path
        if path not in draft.written:
            draft.written[path] = draft.add("write_file", {"path": path}, needs, ["destructive"] if replaces else [])
        draft.work.files = [path]
    is_unnamed = step.orders("create") and not step.orders("edit") and not _edited(step, draft) and not draft.written
    nouns = [cue for cue in step.having("file", "files", "code", "document", "folder") if cue is not step.verb]
    keeps = bool(nouns) or (step.orders("keep", "convert") and bool(needs))
    if named or (is_unnamed and keeps):
        draft.work.done = draft.work.on_files = True
        if not named:
            draft.add("write_file", {}, needs)


def _placed(spelling: str, step: Step, draft: Draft) -> str:
    folder = next((name for name in roles.folders(step) if step.role(name) in ("inside", "into")), None)
    inside = f"{folder.entry.path if folder.entry else folder.text}/" if folder and "/" not in spelling else ""
    return draft.workspace.locate(inside + spelling)


def _edited(step: Step, draft: Draft) -> list[str]:
    """Of "fix a.py using notes.md", only a.py."""
    parts = {
        name.entry.path if name.entry else draft.workspace.locate(name.text): step.role(name)
        for name in roles.files(step)
        if step.role(name) != "into" or not roles.is_material(name, step)
    }
    files = [path for path in draft.work.files if path not in draft.protected]
    if not step.orders("edit", "remove", "move"):
        return [path for path in files if parts.get(path) in ("inside", "into")]
    return [path for path in files if parts.get(path) != "source"] or files


@rule("asked to edit")
def edit(step: Step, draft: Draft) -> None:
    if not step.orders("edit", "remove", "move", "create") or not _on_files(step, draft):
        return
    needs = _inputs(step, draft)
    earlier = [path for path in draft.earlier.files if path not in draft.protected]
    paths = _edited(step, draft) or ([] if roles.files(step) or step.orders("create") else earlier)
    for path in paths:
        if path not in draft.written or draft.tasks[draft.written[path]].capability == "terminal":
            draft.written[path] = draft.add("patch", {"path": path}, needs)
    draft.work.files = list(paths)
    if not paths and step.orders("edit", "remove", "move") and not draft.written and not roles.files(step):
        search = draft.work.search or draft.earlier.search
        draft.add("patch", {"path": Ref(task=search) if search else None}, [*needs, *filter(None, [search])])
    draft.work.done = draft.work.on_files = True
