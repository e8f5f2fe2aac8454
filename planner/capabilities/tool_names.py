"""Which of Hermes's tools change nothing. Standard library only: the write gate decides by this when all else fails."""

# Hermes marks no tool as read-only. Any other name counts as a write: `kanban_list`, for one, makes tasks ready.
_READS = """
    read_file search_files session_search skills_list skill_view web_search web_extract project_list read_terminal
    kanban_show kanban_attachments x_search vision_analyze video_analyze ha_get_state ha_list_entities
    ha_list_services feishu_doc_read browser_snapshot browser_get_images browser_vision tool_search tool_describe
"""
KNOWN_READS = frozenset(_READS.split())
# These steer the conversation and touch nothing outside it.
BOOKKEEPING = frozenset({"todo", "todo_list", "clarify", "delegate_task"})
UNGATED = KNOWN_READS | BOOKKEEPING
_RENAMED = {"todo_list": "todo", "cronjob_manage": "cronjob", "process_manage": "process"}


def capability_of(tool: str) -> str:
    """Later releases of Hermes renamed some tools. Plans, risks and rungs know each by its first name."""
    return _RENAMED.get(tool, tool)


def names_of(tool: str) -> tuple[str, ...]:
    first = capability_of(tool)
    return first, *(later for later, earlier in _RENAMED.items() if earlier == first)


def option_in_read(tool: str, arguments: object) -> str | None:
    """Hermes passes these to rg, find and sed with no `--` before them, and rg's `--pre` runs a program."""
    if tool not in ("read_file", "search_files") or not isinstance(arguments, dict):
        return None
    is_content_search = tool == "search_files" and arguments.get("target") not in ("files", "find")
    if is_content_search and str(arguments.get("pattern")).startswith("-"):
        return "NOT RUN: a pattern that starts with a dash would be taken for an option. Write that dash as [-]."
    if str(arguments.get("path")).startswith("-"):
        return "NOT RUN: a path that starts with a dash would be taken for an option. Put ./ before it."
    return None
