"""Keeps a forwarded message from counting as the words of the user who passed it on.

A messenger's forwarded text reaches the turn with no mark, and Hermes joins messages that arrive together. Only the
platform's own message tells, and of several only the first is kept. So on those platforms a turn's words count only
as far as they repeat a message that the sender is known to have typed, and that no turn has used.
"""

import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..installed.own_words import own_words
from ..storage.recent import Recent

MAX_SENDERS = 1_024
MAX_REMEMBERED = 8
# In a group, Hermes puts the name before the words.
_SENDER = re.compile(r"^\[[^\]\n]*+\]")
_WORD = re.compile(r"\w+")


def _typed_on_telegram(event: Any) -> str:
    message = event.raw_message
    is_anothers = getattr(message, "forward_origin", None) or getattr(message, "via_bot", None)
    return "" if is_anothers else getattr(message, "text", None) or getattr(message, "caption", None) or ""


def _typed_on_discord(event: Any) -> str:
    """What was typed. A slash command has no `content`, and cannot be forwarded."""
    return str(getattr(event.raw_message, "content", event.text))


def _typed_on_feishu(event: Any) -> str:
    message = getattr(getattr(event.raw_message, "event", None), "message", None)
    return "" if getattr(message, "message_type", None) == "merge_forward" else str(event.text)


_TYPED = {"telegram": _typed_on_telegram, "discord": _typed_on_discord, "feishu": _typed_on_feishu}


def typed_text(event: Any) -> str:
    """Of a message that the gateway received, what its sender typed and did not forward."""
    typed = _TYPED.get(getattr(event.source.platform, "value", ""))
    return typed(event) if typed else str(event.text)


class _Sender:
    def __init__(self) -> None:
        self.unused: deque[list[str]] = deque(maxlen=MAX_REMEMBERED)
        self.used: deque[list[str]] = deque(maxlen=MAX_REMEMBERED)


class TypedMessages:
    def __init__(self) -> None:
        self._senders: Recent[_Sender] = Recent(MAX_SENDERS)

    def note(self, event: Any) -> None:
        """Remembers what the sender typed. Call it with each message that the gateway receives."""
        platform = getattr(event.source.platform, "value", "")
        if platform in _TYPED:
            sender = self._senders.obtain((platform, str(event.source.user_id)), _Sender)
            if words := _WORD.findall(_TYPED[platform](event)):
                sender.unused.append(words)
            else:  # What was typed before and started no turn must not vouch for this.
                sender.unused.clear()

    def take(self, platform: str, sender_id: str, message: str) -> tuple[str, Callable[[str], str]]:
        """The part of a turn's message that the user wrote, and a function that finds it in earlier messages."""
        if platform == "webhook":  # Another program's payload, set into a template.
            return "", lambda message: ""
        if platform not in _TYPED:
            return own_words(message), own_words
        sender = self._senders.obtain((platform, str(sender_id)), _Sender)
        request, words = _best_match(message, list(sender.unused))
        if request:
            with suppress(ValueError):
                sender.unused.remove(words)
            sender.used.append(words)
        used = list(sender.used)
        return request, lambda earlier: _best_match(earlier, used)[0]


def _best_match(message: str, typed: list[list[str]]) -> tuple[str, list[str]]:
    text = own_words(message)
    matches = ((_as_far_as_typed(text, words), words) for words in typed)
    return max(matches, key=lambda match: (len(match[0]), -len(match[1])), default=("", []))


def _as_far_as_typed(text: str, typed: list[str]) -> str:
    """The first lines whose words were typed, in that order. Hermes drops some, such as the bot's name."""
    unused, kept = iter(typed), list[str]()
    for line in text.split("\n"):
        words = _WORD.findall(line if kept else _SENDER.sub("", line))
        if not all(word in unused for word in words):
            break
        kept.append(line)
    return "\n".join(kept).strip()
