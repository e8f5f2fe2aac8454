"""Which of Hermes's tools change nothing. Standard library only: the write gate decides by this when all else fails."""

# Hermes marks no tool as read-only. Any other name counts as a write.
_READS = """
    read_file search_files session_search skills_list skill_view web_search web_extract project_list read_terminal
    kanban_show kanban_attachments x_search vision_analyze video_analyze ha_get_state ha_list_entities
    ha_list_services feishu_doc_read browser_snapshot browser_get_images browser_vision tool_search tool_describe
"""
KNOWN_READS = frozenset(_READS.split())
# These steer the conversation and touch nothing outside it.
BOOKKEEPING = frozenset({"todo", "todo_list", "clarify", "delegate_task"})
UNGATED = KNOWN_READS | BOOKKEEPING
# The planner never plans these. `kanban_list` also marks tasks as ready, as the dispatcher does at its next round.
_LOOKUPS = """
    kanban_list feishu_drive_list_comments feishu_drive_list_comment_replies spotify_search spotify_albums
    yb_query_group_info yb_query_group_members yb_search_sticker read_window_below
"""
# Tools that do several things, and the values of `action` with which they only read.
_READING_ACTIONS = {
    "cronjob": "list",
    "process": "list poll log wait",
    "computer_use": "list_apps list_windows wait",
    "discord": "search_members fetch_messages",
    "discord_admin": "list_guilds server_info list_channels channel_info list_roles member_info list_pins",
    "spotify_devices": "list",
    "spotify_library": "list",
    "spotify_playback": "get_state get_currently_playing recently_played",
    "spotify_playlists": "list get",
    "spotify_queue": "get",
    "desktop_preview": "read",
    "desktop_project": "list",
    "manage_catalog": "search",
    "manage_connections": "status",
}
_RENAMED = {"todo_list": "todo", "cronjob_manage": "cronjob", "process_manage": "process"}


def capability_of(tool: str) -> str:
    """A tool's first name, by which plans and rungs know it. Later releases of Hermes renamed some."""
    return _RENAMED.get(tool, tool)


def names_of(tool: str) -> tuple[str, ...]:
    first = capability_of(tool)
    return first, *(later for later, earlier in _RENAMED.items() if earlier == first)


def needs_no_approval(tool: str, arguments: object) -> bool:
    """Whether the write gate lets a call through by its name and its action."""
    action = arguments.get("action") if isinstance(arguments, dict) else None
    only_reads = action in _READING_ACTIONS.get(capability_of(tool), "").split()
    return only_reads or tool in UNGATED or tool in _LOOKUPS.split()


def option_in_read(tool: str, arguments: object) -> str | None:
    """Refuses a pattern or path that rg, find or sed would take for an option. rg's `--pre` runs a program."""
    if tool not in ("read_file", "search_files") or not isinstance(arguments, dict):
        return None
    is_content_search = tool == "search_files" and arguments.get("target") not in ("files", "find")
    if is_content_search and str(arguments.get("pattern")).startswith("-"):
        return "NOT RUN: a pattern that starts with a dash would be taken for an option. Write that dash as [-]."
    if str(arguments.get("path")).startswith("-"):
        return "NOT RUN: a path that starts with a dash would be taken for an option. Put ./ before it."
    return None
