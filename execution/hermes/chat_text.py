"""Makes text that a model or a file may have shaped safe to send to a chat."""

import re

_ATTACHMENT = re.compile(r"(media):", re.IGNORECASE)


def without_attachments(text: str, target: str) -> str:
    """Hermes attaches the files that a text names after `MEDIA:`. `target` starts with the platform."""
    # On Weixin it attaches any path in the text, so there each slash becomes a look-alike.
    if target.partition(":")[0].strip().lower() == "weixin":
        text = text.replace("/", "\N{DIVISION SLASH}")
    return _ATTACHMENT.sub(r"\1 :", text)


def code_block(text: str, target: str) -> str:
    """Outside one, Hermes reads text as Markdown and attaches the files that it names."""
    return "```\n" + without_attachments(text, target).replace("```", "`\u200b``") + "\n```"
