"""Separates the user's own words from what Hermes wraps around them.

Wrapped text can imitate any marker. So the words begin after the last end of any wrapper that is there, and stop at
the first thing appended: an imitation can only cost some of the user's words. Markers lean on blank lines as little
as they can, since expanding an `@file:` turns each into a space.
"""

import re

_IMAGE_NOTES = ("[The user attached an image", "[The user sent an image")
_SKILL = "[IMPORTANT: The user has invoked the "
_NOTE_END = "]\n\n"
# What stands before the user's words: how it starts, and how it ends.
_WRAPPERS = {
    _SKILL: "alongside the skill invocation: ",
    "[IMPORTANT: The following skill(s)": "alongside the skill invocation: ",
    "[IMPORTANT: You are running as a scheduled cron job.": ".]\n\n",  # Each release adds sentences to it.
    **dict.fromkeys(("## Script Output\n", "## Script Error\n", "## Output from job "), "\n```\n\n"),
    "## Your previous run's output\n": "\n```\n\n",
    "[Replying to": '"]\n\n',
    "[引用": "]\n",  # A quote on Weixin.
    **dict.fromkeys(("[Triggering message id:", "[Slack app context:", "[The user ", "[System note:"), _NOTE_END),
    "[Note: model was just switched": _NOTE_END,
    # What others said in a channel or thread. An adapter may give it no heading.
    **dict.fromkeys(
        ("[Recent channel messages]", "[Context around the replied-to message]", "[New message]"), "[New message]"
    ),
    "[Thread context": "[End of thread context]",
}
_APPENDED = (
    "\n\n--- Context Warnings ---\n",
    "\n\n--- Attached Context ---\n",
    "\n\n## Run Context\n",
    "\n\n[System note: This is the user's very first message",
    "[Runtime note:",
    "[Slack Block Kit payload",
    "📎 ",  # Slack's preview of a link.
    "[Replied-to ",
    "[Attached file: ",
    # A mail that was forwarded.
    "---------- Forwarded message",
    "-------- Forwarded Message",
    "-----Original Message-----",
    "Begin forwarded message:",
)
_NOTEPAD = "## Job notepad"
# Nothing can be told from these: they have no end marker, or start a turn that no user asked for.
_ENDLESS = (
    "[Content of ",
    "[Quoted message]",
    "[Slack attachment notice]",
    "[share_card: ",
    "以下为用户的聊天记录",  # A forwarded chat on Yuanbao.
    '" skill is auto-loaded.',
    "[/learn] ",
    "[IMPORTANT: Background process ",
    "[ASYNC DELEGATION ",
    "[Continuing toward ",
    "[The work looks complete,",
    "[Session was just handed off",
    "[CRITICAL — MESSAGE RECALLED]",
    "[Home Assistant] ",
    "[Cron delivery: ",
    "[Delivered from ",
    "[CONTEXT COMPACTION",
    "[CONTEXT SUMMARY]",
    "[Your active task list",
)
# Hermes's other notices quote nobody, so they count only at the start.
_NOTICES = ("[IMPORTANT: ", "[SYSTEM:", "[System: ")
_REFERENCE = re.compile(r"""@(?:file|folder|url|git):(?:"[^"\n]*+"|`[^`\n]*+`|\S++)""")
REFERENCE_MARK = re.compile(r"@(?=(?:file|folder|git|url):|(?:diff|staged)\b)")
"""In a prompt, Hermes replaces what follows this with the file or the page that it names."""


def describes_an_image(message: str) -> bool:
    return any(note in message for note in _IMAGE_NOTES)


def own_words(message: str) -> str:
    stop = min((message.index(marker) for marker in _APPENDED if marker in message), default=len(message))
    head = message[:stop]
    if instruction := _bundle_instruction(head):
        return instruction
    if any(marker in head for marker in _ENDLESS):
        return ""
    # Hermes trims the blank line off a wrapper that nothing follows.
    padded = f"{message}\n\n"
    ends = {end for start, end in _WRAPPERS.items() if start in head}
    if not all(end in padded for end in ends):
        return ""
    words = head[max((padded.rindex(end) + len(end) for end in ends), default=0) :]
    if _NOTEPAD in head:  # The model writes it, and nothing marks its end.
        words = words.strip().rpartition("\n\n")[2]
    if head != message:
        words = _REFERENCE.sub("", words)  # What a reference names is attached already.
    return "" if words.startswith(_NOTICES) else words.strip()


def _bundle_instruction(message: str) -> str:
    """The user's words in a message that loads several skills at once, where they come first."""
    header, skills_follow, _ = message.partition("\n\n[Loaded as part of the ")
    is_bundle = skills_follow and header.startswith(_SKILL) and " skill bundle, " in header.partition("\n")[0]
    return header.partition("\nUser instruction: ")[2].strip() if is_bundle else ""
