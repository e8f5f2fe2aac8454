"""Who sent a `/planner` command in a chat, which Hermes does not tell the command's handler."""

from typing import Any, NamedTuple

from .. import internals
from ..forwarded import typed_text


class ChatSender(NamedTuple):
    """A person whom Hermes allows, and who typed the command."""

    platform: str
    chat: str
    thread: str
    person: str
    is_home_channel: bool

    def is_target(self, target: str) -> bool:
        """Whether `hermes send --to TARGET` delivers to this chat."""
        platform, _, place = (part.strip() for part in target.partition(":"))
        if platform.lower() != self.platform:
            return False
        if not place:
            return self.is_home_channel
        here = (self.chat, f"{self.chat}:{self.thread}")
        return place in here or internals.channel_by_name(self.platform, place) in here


def allowed_sender(message: tuple[Any, Any], arguments: str) -> ChatSender | None:
    """Of the event that the gateway is dispatching, if that is the command with these arguments."""
    event, gateway = message
    source = event.source
    is_typed = typed_text(event).lstrip().startswith(("/", "!")) and event.get_command_args().strip() == arguments
    is_a_person = source.user_id and not getattr(source, "is_bot", False) and source.platform.value != "webhook"
    if not (is_typed and is_a_person and gateway and internals.is_allowed_user(gateway, source)):
        return None
    person = f"{source.platform.value} user {source.user_id} ({source.user_name})"
    home, chat = gateway.config.get_home_channel(source.platform), str(source.chat_id)
    is_home = bool(home) and str(home.chat_id) == chat
    return ChatSender(source.platform.value, chat, str(source.thread_id or ""), person, is_home)
