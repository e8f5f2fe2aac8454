"""Which files a step is about, and what it leaves open about them."""

import re

from ..draft import NAMED, Draft, rule
from ..language import measures
from ..language.step import Name, Step
from ..prefetch.files import read_for
from ..prefetch.workspace import Workspace
from . import roles

# The evidence leaves such files out, so their absence from it says nothing.
_MAY_BE_PRIVATE = re.compile(
    r"(?:^|/)\.|^[~/]|secret|credential|token|auth|account|\.(?:env|pem|key|tfvars|conf)\b", re.IGNORECASE
)


@rule(NAMED, "named in the request")
def named_files(step: Step, draft: Draft) -> None:
    for name in {(name.text, name.lines): name for name in roles.inputs(step)}.values():
        if roles.is_sought(name, step):
            continue
        paths = _paths(name, step, draft)
        draft.work.files += paths
        draft.work.on_files = True
        draft.work.tasks += [draft.written[path] for path in paths if path in draft.written and step.orders("send")]
        for path in paths if roles.needs_the_text(name, step) else ():
            if not name.described:
                read_for(step, draft, path, name.lines or measures.lines(step))
            draft.work.tasks += [task for task in draft.reads_of(path) if task not in draft.work.tasks]
    if step.mood == "forbidden" and not draft.earlier.files:
        draft.work.files += [name.entry.path for name in roles.files(step) if name.entry]


def _paths(name: Name, step: Step, draft: Draft) -> list[str]:
    if name.entries:
        if not (meant := roles.meant(name, step)):
            draft.missing.append(_which_of(name.text, [entry.path for entry in name.entries]))
        return [entry.path for entry in meant]
    path = draft.workspace.locate(name.text)
    comes_later = path in draft.written or (step.follows and bool(draft.earlier.tasks))
    if comes_later or not roles.wants_text(step):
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
    paths = draft.workspace.spoken_of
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
    # In "run a.sh and tell me how it went", "it" is the run.
    was_acted_on = any(draft.tasks[task].capability in ("terminal", "send_message") for task in draft.earlier.tasks)
    is_wanted = roles.wants_text(step) and (not was_acted_on or step.orders("read", "judge", "edit"))
    for path in paths if is_wanted else ():
        is_due = step.orders("read", "show") if path in draft.written else not draft.reads_of(path)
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
