"""The names under which reads are scored. Each has a rung of its own, so that its misses cost only itself."""

from ...planner.graph import Task
from ...planner.guesses import GUESSES
from .traffic import split_traffic

# Nobody asked for these by name either, but the request pasted them or BRAIN is on, so they start at `brief`.
_EXPECTED = ("read_file:in-the-traceback", "search_notes:close-to-a-note")
UNASKED_READS = (*GUESSES, *_EXPECTED)


def authority_key(task: Task) -> str:
    """The name under which a task is scored: its capability, or one such as `search_files:lay-of-the-land`."""
    name = f"{task.capability}:{task.rule_id}"
    return name if is_unasked_read(name) else task.capability


def is_unasked_read(name: str) -> bool:
    capability, _, rule = name.partition(":")
    return name in UNASKED_READS or (rule.startswith("recipe-") and capability != "session_search")


def is_gone(name: str) -> bool:
    """Whether it names a rule that an earlier release had, and this one has not."""
    return ":" in name and not is_unasked_read(split_traffic(name)[0])
