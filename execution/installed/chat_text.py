"""Makes text that a model or a file may have shaped safe to send to a chat."""

import re

_ATTACHMENT = re.compile(r"(media):", re.IGNORECASE)
_MARKDOWN = re.compile(r"[*`]|~(?=~)|(?<![^\W_])_|_(?![^\W_])|^#|(?<=\])\(", re.MULTILINE)
_WIDE = 0xFEE0  # From an ASCII character to its full-width form.
# Hermes's adapters that say `supports_code_blocks`; and no platform, for a job whose answer goes to a file.
_HAVE_CODE_BLOCKS = ("discord", "feishu", "matrix", "slack", "telegram", "weixin", "whatsapp", "whatsapp_cloud", "")


def without_attachments(text: str, target: str) -> str:
    """Keeps Hermes from attaching the files that a text names after `MEDIA:`. `target` starts with the platform."""
    # On Weixin it attaches any path in the text, so there each slash becomes a look-alike.
    if _platform(target) == "weixin":
        text = text.replace("/", "\N{DIVISION SLASH}")
    return _ATTACHMENT.sub(r"\1 :", text)


def code_block(text: str, target: str) -> str:
    """Puts text in a code block, outside which Hermes reads it as Markdown and attaches the files that it names."""
    text = unfenced(without_attachments(text, target))
    return f"```\n{text if _platform(target) in _HAVE_CODE_BLOCKS else with_wide_markdown(text)}\n```"


def unfenced(text: str) -> str:
    return text.replace("```", "`\u200b``")


def with_wide_markdown(text: str) -> str:
    """Replaces Markdown's marks by look-alikes. Where Hermes strips them, `rm *.a *.b` would read `rm .a .b`."""
    return _MARKDOWN.sub(lambda mark: chr(ord(mark[0]) + _WIDE), text)


def _platform(target: str) -> str:
    return target.partition(":")[0].strip().lower()
