"""Rules that read the files which a step names, describes or points back to."""

import re

from ..draft import NAMED, Draft, rule
from ..evidence import Entry
from ..intent import roles
from ..language import measures
from ..language.names import find_names
from ..language.quoting import without_pasted
from ..language.step import Name, Step
from .workspace import Workspace, extension

SMALL_FILE_BYTES = 4_000
LINES_BEFORE = 20
WINDOW_LINES = 60
MAX_WINDOW_LINES = 2_000
MAX_ALIKE = 3
MAX_TURNS_AGO = 3

# The evidence leaves such files out, so their absence from it says nothing.
_MAY_BE_PRIVATE = re.compile(
    r"(?:^|/)\.|^[/~]|secret|credential|token|auth|account|\.(?:env|pem|key|tfvars|conf)\b", re.IGNORECASE
)


def window(entry: Entry | None, lines: tuple[int, int | None] | None) -> tuple[int, int] | None:
    """A range as it was asked for; one line with its surroundings, which in a small file is all of it."""
    if lines is None:
        return None
    first, last = max(lines[0], 1), lines[1]
    if last is not None and last >= first:
        return first, min(last - first + 1, MAX_WINDOW_LINES)
    return None if entry and entry.size <= SMALL_FILE_BYTES else (max(first - LINES_BEFORE, 1), WINDOW_LINES)


def wants_text(step: Step) -> bool:
    """Whether the step is any the easier for the text of the files that it is about."""
    is_blind = step.orders("run", "operate", "publish", "destroy", "schedule", "remember") or step.has("attribute")
    return step.mood != "forbidden" and not is_blind and not roles.handles_whole_files(step)


@rule(NAMED, "named in the request")
def named_files(step: Step, draft: Draft) -> None:
    for name in roles.inputs(step):
        if not name.described:
            _take(name, step, draft)
    if step.mood == "forbidden" and not draft.earlier.files:
        draft.work.files += [name.entry.path for name in roles.files(step) if name.entry]


@rule("described-in-the-request", "described in the request")
def described_files(step: Step, draft: Draft) -> None:
    """Once the request has named its sources, a mere statement that touches on another file adds none."""
    is_statement = not step.verb and not step.has("question")
    if is_statement and any(task.rule_id == NAMED for task in draft.tasks.values()):
        return
    for name in roles.inputs(step):
        if name.described:
            _take(name, step, draft)


def _take(name: Name, step: Step, draft: Draft) -> None:
    if _is_sought(name, step):
        return
    paths = _paths(name, step, draft)
    draft.work.files += paths
    draft.work.on_files = True
    is_searched = _is_large(name) and step.orders("find") and step.named("identifier", "quotation")
    if wants_text(step) and not is_searched and not is_no_use_from_the_top(name, step):
        # A file that is about to be edited can be read now; one that is to be looked at afterwards cannot.
        needs = draft.after(step) if step.asks else []
        for path in paths:
            draft.read(path, needs, window(name.entry, name.lines or measures.lines(step)))


def is_no_use_from_the_top(name: Name, step: Step) -> bool:
    """A briefing would hold only the head of this file, and the question is about something else."""
    if not _is_large(name):
        return False
    return roles.wants_the_end(step, name) or (step.asks and step.has("size")) or seeks_trouble(name, step)


def seeks_trouble(name: Name, step: Step) -> bool:
    return step.has("trouble") and name.entry is not None and extension(name.entry.path) == "log"


def _is_large(name: Name) -> bool:
    return name.entry is not None and name.entry.size > SMALL_FILE_BYTES


def _is_sought(name: Name, step: Step) -> bool:
    """ "Find notes.md" asks where it is."""
    if not step.orders("find") or step.role(name) in ("inside", "source") or step.named("identifier", "quotation"):
        return False
    return roles.seeks_files(step) or not step.other_words


def _paths(name: Name, step: Step, draft: Draft) -> list[str]:
    paths = [entry.path for entry in name.entries if entry.kind != "folder"]
    if len(paths) == 1 or (1 < len(paths) <= MAX_ALIKE and step.has("every")):
        return paths
    if paths:
        draft.missing.append(_which_of(name.text, paths))
        return []
    path = draft.workspace.locate(name.text)
    comes_later = path in draft.written or (step.follows and bool(draft.earlier.tasks))
    if comes_later or not wants_text(step):
        return [path]
    if not _is_taken_to_exist(name, step):
        return []
    # Absent and forbidden look alike in the evidence. The read is planned, so that policy can say which.
    if _would_be_in_evidence(name, path, draft.workspace):
        draft.missing.append(f"where {name.text} is: no file that the layer may read has that name")
    return [path]


def _is_taken_to_exist(name: Name, step: Step) -> bool:
    is_place = step.role(name) == "inside" and not step.verb
    is_worked_on = step.orders("edit", "send", "create", "remove") and step.role(name) is not None
    return step.asks or is_place or is_worked_on


def _would_be_in_evidence(name: Name, path: str, workspace: Workspace) -> bool:
    folder = path.rpartition("/")[0]
    is_in_view = workspace.evidence.complete and (not folder or folder in workspace.by_path)
    return is_in_view and not _MAY_BE_PRIVATE.search(path) and not _MAY_BE_PRIVATE.search(name.text)


def _which_of(words: str, paths: list[str]) -> str:
    more = f" or {len(paths) - 4} more" if len(paths) > 4 else ""
    return f'which file "{words}" means: {" or ".join(paths[:4])}{more}'


@rule("pointed-back-to", "pointed back to")
def referents(step: Step, draft: Draft) -> None:
    """ "It" and "that file" mean what the request, or else the conversation, last spoke of."""
    if step.mood == "forbidden" or draft.work.files or not roles.points_back(step):
        return
    if roles.inputs(step) or roles.folders(step):
        return
    if draft.earlier.tasks or draft.earlier.files:
        draft.work.on_files |= draft.earlier.on_files
        _take_again(draft.earlier.files, step, draft)
    elif roles.says_that_file(step) or _may_mean_a_file(step, draft):
        _take_from_the_conversation(step, draft)


def _take_from_the_conversation(step: Step, draft: Draft) -> None:
    paths = _spoken_of(draft.workspace)
    if len(paths) == 1 or (paths and step.has("them", "files")):
        _take_again(paths, step, draft)
        return
    draft.work.done = True
    if paths:
        draft.missing.append(_which_of(step.text[:60], paths))
    # Later in a conversation, a bare "it" may well mean something that the agent said.
    elif roles.says_that_file(step) or not draft.workspace.evidence.earlier_turns:
        draft.missing.append(f'what "{step.text[:60]}" refers to')


def _take_again(paths: list[str], step: Step, draft: Draft) -> None:
    draft.work.files += paths
    draft.work.on_files |= bool(paths)
    for path in paths if wants_text(step) else ():
        is_read = any(task.arguments.get("path") == path for task in draft.tasks.values() if task.effect == "read")
        is_due = step.orders("read", "show") if path in draft.written else not is_read
        if is_due:
            draft.read(path)


def _may_mean_a_file(step: Step, draft: Draft) -> bool:
    """As "it" does in a request that opens with "summarise it", and offers nothing else that it could mean."""
    if step is not draft.steps[0] or draft.workspace.has_pasted_text:
        return False
    if step.named("url", "glob", "identifier", "quotation") or roles.seeks_files(step) or len(step.other_words) > 2:
        return False
    acts = step.orders("read", "judge", "edit", "remove", "move", "send", "show")
    return acts and (step.has("it", "them") or roles.changes_a_line(step))


def _spoken_of(workspace: Workspace) -> list[str]:
    """The files that the last request named, or else those that the last turn handled."""
    for request in workspace.evidence.texts("earlier_request")[-1:]:
        if named := [name.entry.path for name in find_names(without_pasted(request), workspace) if name.entry]:
            return list(dict.fromkeys(named))
    latest = min((held.turns_ago for held in workspace.evidence.held), default=0)
    return [held.path for held in workspace.evidence.held if held.turns_ago == latest <= MAX_TURNS_AGO]
