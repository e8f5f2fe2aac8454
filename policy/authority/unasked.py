"""Reads that a request does not ask for. Each kind has a rung of its own, so that its misses cost only itself."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...planner.graph import Task

RULES = (
    "asked-about-the-project",
    "changed-since-it-was-read",
    "changed-since-the-last-turn",
    "in-the-traceback",
    "lay-of-the-land",
    "like-the-last-file",
    "test-of-a-named-module",
    "words-of-its-name",
)
# These start at `brief`. A capability that has yet to be promoted needs all the evidence that it can get.
_CAPABILITIES = ("read_file", "search_files")
TROUBLE = "trouble-in-the-request"
RANKED_SKILL = "skill_view:ranked-by-description"
"""A wrong skill misleads, so this one starts at `rehearse`."""
UNASKED_READS = (
    *(f"{capability}:{rule}" for capability in _CAPABILITIES for rule in RULES),
    *(f"{capability}:{TROUBLE}" for capability in ("read_log", "hermes_log")),
    "git_state:before-a-commit",
    "search_notes:close-to-a-note",
    RANKED_SKILL,
)


def authority_key(task: "Task") -> str:
    """The name under which a task is scored: its capability, or one such as `search_files:lay-of-the-land`."""
    name = f"{task.capability}:{task.rule_id}"
    return name if is_unasked_read(name) else task.capability


def is_unasked_read(name: str) -> bool:
    capability, _, rule = name.partition(":")
    return name in UNASKED_READS or (rule.startswith("recipe-") and capability != "session_search")
