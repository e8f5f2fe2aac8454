"""Kinds of traffic. Each keeps its own track record, since a scheduled job says nothing about what a person wants."""

CHAT = "chat"
UNATTENDED = ("cron", "webhook", "subagent", "curator", "tool")


def traffic_of(platform: str) -> str:
    return platform if platform in UNATTENDED else CHAT


def in_traffic(name: str, traffic: str) -> str:
    """The name under which a read is scored there, such as `read_file@cron`. In chat it is the read's own."""
    return name if traffic == CHAT else f"{name}@{traffic}"


def split_traffic(name: str) -> tuple[str, str]:
    own, _, traffic = name.rpartition("@")
    return (own, traffic) if own and traffic in UNATTENDED else (name, CHAT)
