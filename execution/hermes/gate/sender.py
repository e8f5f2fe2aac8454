"""Who sent a `/planner` command in a chat, which Hermes does not tell the command's handler."""

from typing import Any, NamedTuple

from ..forwarded import typed_text
from ..internals import internal
from .surfaces import messaging_gateway


class ChatSender(NamedTuple):
    """A person whom Hermes allows, and who typed the command."""

    platform: str
    chat: str
    thread: str
    person: str

    def is_target(self, target: str) -> bool:
        """Whether `hermes send --to TARGET` delivers to this chat."""
        platform, _, place = (part.strip() for part in target.partition(":"))
        if platform.lower() != self.platform:
            return False
        if not place:
            home = messaging_gateway().config.get_home_channel(internal("gateway.config", "Platform")(self.platform))
            return bool(home) and str(home.chat_id) == self.chat
        here = (self.chat, f"{self.chat}:{self.thread}")
        return (
            place in here or internal("gateway.channel_directory", "resolve_channel_name")(self.platform, place) in here
        )


def allowed_sender(event: Any, arguments: str) -> ChatSender | None:
    """Of the message that the gateway is dispatching, if that is the command with these arguments."""
    source, gateway = event.source, messaging_gateway()
    is_typed = typed_text(event).lstrip().startswith(("/", "!")) and event.get_command_args().strip() == arguments
    is_a_person = source.user_id and not getattr(source, "is_bot", False) and source.platform.value != "webhook"
    if not (is_typed and is_a_person and gateway and gateway._is_user_authorized(source)):
        return None
    person = f"{source.platform.value} user {source.user_id} ({source.user_name})"
    return ChatSender(source.platform.value, str(source.chat_id), str(source.thread_id or ""), person)
