"""Chooses among files of the same name: by the rest of the step, or by the user's reply to "which one?"."""

from dataclasses import replace

from ..language.file_format import Tag
from ..language.quoting import BLANK
from ..language.step import Name, Step
from .workspace import Workspace, name_words

_AROUND_A_CHOICE: tuple[Tag, ...] = ("the", "that", "it", "one", "inside", "source", "folder", "file", "lead", "filler")


def narrowed(name: Name, said: set[str], step: Step, workspace: Workspace) -> Name:
    """Of namesakes, the one whose folder the step mentions, or else the one that the conversation is about."""
    if len(name.entries) < 2:
        return name
    if (leading := step.before(name.span[0])) and leading.means("newest"):
        return replace(name, entries=(max(name.entries, key=lambda entry: (entry.modified_ns, entry.path)),))
    folders = tuple(f"{other.entry.path}/" for other in step.names if other.entry)
    in_folder = [
        entry
        for entry in name.entries
        if entry.path.startswith(folders) or said.intersection(name_words(entry.path.rpartition("/")[0]))
    ]
    held = [] if step.has("every") else [entry for entry in name.entries if entry.path in workspace.held]
    return replace(name, entries=tuple(next((few for few in (in_folder, held) if len(few) == 1), name.entries)))


def folders_in_reply(steps: list[Step], workspace: Workspace) -> list[str]:
    """The folders that a request means which says nothing else, such as "the one in api"."""
    if len(steps) != 1 or not steps[0].gives_no_order:
        return []
    rest = steps[0].blanked(cue.span for cue in steps[0].having(*_AROUND_A_CHOICE))
    return [entry.path for entry in workspace.matches(rest.strip(f"{BLANK} .,!\"'`")) if entry.kind == "folder"]


def with_choice(steps: list[Step], folders: list[str]) -> list[Step] | None:
    """The steps with each open name settled by those folders. None if they settle nothing."""
    settled = [replace(step, names=[_chosen(name, folders) for name in step.names]) for step in steps]
    return settled if settled != steps else None


def _chosen(name: Name, folders: list[str]) -> Name:
    directly_in = [entry for entry in name.entries if entry.path.rpartition("/")[0] in folders]
    below = [entry for entry in name.entries if any(entry.path.startswith(f"{folder}/") for folder in folders)]
    chosen = directly_in or below
    return replace(name, entries=tuple(chosen)) if len(chosen) == 1 else name
