"""Separates the user's own words from what Hermes wraps around them.

Wrapped text can imitate any marker. So each cut is made where an imitation can only cost some of the user's words.
"""

import re

_IMAGE_NOTES = ("[The user attached an image", "[The user sent an image")
_APPENDED = ("\n\n--- Context Warnings ---\n", "\n\n--- Attached Context ---\n")
_REFERENCE = re.compile(r"""@(?:file|folder|url|git):(?:"[^"\n]*+"|`[^`\n]*+`|\S++)""")
# How a wrapper starts, and what stands between it and the user's words.
_WRAPPERS = (
    ("[IMPORTANT: The following skill(s)", "alongside the skill invocation: "),
    ("[IMPORTANT: The user has invoked the ", "alongside the skill invocation: "),
    ("[IMPORTANT: You are running as a scheduled cron job.", "say [SILENT] and nothing more.]\n\n"),
    ("## Script Output\n", "\n```\n\n"),
    ("## Script Error\n", "\n```\n\n"),
    ("## Output from job ", "\n```\n\n"),
    ("[Replying to", '"]\n\n'),
    ("[Triggering message id:", "]\n\n"),
    ("[The user ", "]\n\n"),
    ("[System note:", "]\n\n"),
    ("[Note: ", "]\n\n"),
)
# Hermes's own notices, such as a background process's output, start turns that no user asked for.
_NOTICES = ("[IMPORTANT: ", "[SYSTEM:", "[ASYNC ", "[CONTEXT COMPACTION")
# Before these stands what others said in a channel or thread.
_HISTORY_ENDS = ("\n\n[New message]\n", "[End of thread context]\n\n")
# These have no end marker, so nothing after them can be told from them.
_ENDLESS = ("[Content of ", "[Quoted message]")
_MAX_NESTING = 8


def has_image(message: object) -> bool:
    return not isinstance(message, str) or any(note in message for note in _IMAGE_NOTES)


def own_words(message: str) -> str:
    if any(marker in message for marker in _ENDLESS):
        return ""
    words = message
    for marker in _APPENDED:
        if marker in words:
            # What a reference names is attached already.
            words = _REFERENCE.sub("", words.partition(marker)[0])
    for _ in range(_MAX_NESTING):
        end = next((end for start, end in _WRAPPERS if words.startswith(start)), None)
        if end is None and words.startswith(_NOTICES):
            return ""
        end = end or next((end for end in _HISTORY_ENDS if end in words), None)
        if end is None:
            return words.partition("\n\n[Runtime note:")[0].strip()
        words = words.rpartition(end)[2] if end in words else ""
    return ""
