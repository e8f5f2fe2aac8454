"""Who sent a `/planner` command in a chat, which Hermes does not tell the command's handler."""

import os
import re
from typing import Any, NamedTuple

from ...installed import internals
from ..forwarded import typed_text

# Hermes counts whatever comes from these as allowed.
_PROGRAMS = ("webhook", "homeassistant", "msgraph_webhook", "api_server")
_ALLOWLIST = re.compile(r"(\w+?)(?:_GROUP)?_(ALLOWED_USERS|ALLOWED_ROLES|ALLOW_ALL_USERS|GROUP_ALLOWED_CHATS)")
_ANYONE, _OTHERS = "*", "a group or a role"


class ChatSender(NamedTuple):
    """A person whom Hermes allows, and who typed the command."""

    platform: str
    chat: str
    thread: str
    person: str
    is_home_channel: bool
    is_operator: bool
    """They are in Hermes's home channel, or nobody else is allowed."""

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
    """The allowed person who typed this command, or None if the gateway's event is anything else."""
    event, gateway = message
    source = event.source
    is_typed = typed_text(event).lstrip().startswith(("/", "!")) and event.get_command_args().strip() == arguments
    is_a_person = source.user_id and not getattr(source, "is_bot", False) and source.platform.value not in _PROGRAMS
    if not (is_typed and is_a_person and gateway and internals.is_allowed_user(gateway, source)):
        return None
    person = f"{source.platform.value} user {source.user_id} ({source.user_name})"
    home, chat = gateway.config.get_home_channel(source.platform), str(source.chat_id)
    is_home = bool(home) and str(home.chat_id) == chat
    is_operator = _is_operator(source.platform.value, str(source.user_id), is_home, _allowed_users(gateway))
    return ChatSender(source.platform.value, chat, str(source.thread_id or ""), person, is_home, is_operator)


def _is_operator(platform: str, user: str, is_home: bool, allowed: set[tuple[str, str]]) -> bool:
    """Where anyone is allowed, anyone can move the home channel, so there the user must also be listed."""
    places = (platform, "gateway")
    own = {(place, user) for place in places} & allowed
    if is_home:
        return bool(own) or allowed.isdisjoint((place, _ANYONE) for place in places)
    return bool(own) and own == allowed


def _allowed_users(gateway: Any) -> set[tuple[str, str]]:
    """Each platform and user that Hermes's variables, config or pairing let in. `gateway` stands for all platforms."""
    allowed = {(each["platform"], str(each["user_id"])) for each in gateway.pairing_store.list_approved()}
    for name, value in os.environ.copy().items():
        if value.strip() and (found := _ALLOWLIST.fullmatch(name)):
            users = value.split(",") if found[2] == "ALLOWED_USERS" else [_OTHERS]
            if found[2] == "ALLOW_ALL_USERS":
                users = [_ANYONE] if value.strip().lower() in ("true", "1", "yes", "on") else []
            allowed |= {(found[1].lower(), user.strip()) for user in users}
    for platform, settings in gateway.config.platforms.items():
        for listed in (settings.extra.get(key) or [] for key in ("allow_from", "group_allow_from")):
            users = listed if isinstance(listed, list) else str(listed).split(",")
            allowed |= {(platform.value, str(user).strip()) for user in users}
    return {(platform, user) for platform, user in allowed if user}
