"""Puts the chosen reads into the plan: before the action of the step that they serve, or else at the end."""

from ..draft import Draft, Rule
from ..intent.roles import SMALL_FILE_BYTES
from ..language.step import Step
from .candidates import MAX_TREE_ENTRIES, RULES, TREE, Candidate

LINES_BEFORE = 20
WINDOW_LINES = 60
MAX_WINDOW_LINES = 2_000
# The files of these become what the step is about, as those that it names do.
_SUBJECTS = ("in-the-traceback", "like-the-last-file", "few-files-in-the-folder")


def window(size: int | None, lines: tuple[int, int | None] | None) -> tuple[int, int] | None:
    """A range as it was asked for; one line with its surroundings, which in a small file is all of it."""
    if lines is None:
        return None
    first, last = max(lines[0], 1), lines[1]
    if last is not None and last >= first:
        return first, min(last - first + 1, MAX_WINDOW_LINES)
    is_small = size is not None and size <= SMALL_FILE_BYTES
    return None if is_small else (max(first - LINES_BEFORE, 1), WINDOW_LINES)


def reading(*rule_ids: str) -> tuple[Rule, ...]:
    """For each id, the rule that plans the chosen candidates of that id."""

    def rule_for(rule_id: str) -> Rule:
        def apply(step: Step, draft: Draft) -> None:
            for candidate in draft.chosen:
                if candidate.rule_id == rule_id and (candidate.step or draft.whole) is step:
                    _plan(candidate, step, draft)

        return Rule(rule_id, RULES[rule_id][0], apply)

    return tuple(map(rule_for, rule_ids))


def _plan(candidate: Candidate, step: Step, draft: Draft) -> None:
    if candidate.path == TREE:
        _look_around(draft)
    elif not draft.is_off_limits(candidate.path):
        # A file that is about to be edited can be read now; one that is to be looked at afterwards cannot.
        needs = [*(draft.after(step) if step.asks else ()), *filter(None, [draft.work.search])]
        draft.read(candidate.path, needs, window(candidate.size, candidate.lines))
        if candidate.rule_id in _SUBJECTS:
            draft.work.files.append(candidate.path)


def _look_around(draft: Draft) -> None:
    is_small = draft.workspace.evidence.complete and len(draft.workspace.below(".")) <= MAX_TREE_ENTRIES
    searches = (task.arguments for task in draft.tasks.values() if task.capability == "search_files")
    if not any(found.get("path") == "." and "sort" not in found and "limit" in found for found in searches):
        depth = None if is_small else 1
        draft.add("search_files", {"pattern": "*", "path": ".", "depth": depth, "limit": MAX_TREE_ENTRIES})
