"""`search_notes` and `read_note`, as they run in the confined worker."""

from collections.abc import Mapping
from typing import Any

from ..read.protocol import Access, Finding, Passage, Skip
from . import lookup
from .api import wire
from .lookup import Hit
from .vault import Vault

# A briefing stays in the conversation, so a note that matches much less than the best is left out.
_NEARLY_AS_GOOD = 0.6


def search_notes(arguments: dict[str, Any], access: Access) -> Finding:
    hits = _ask("search", arguments, access)
    if not hits:
        raise Skip("nothing found")
    enough = _NEARLY_AS_GOOD * max(hit["match"] for hit in hits)
    kept = [hit for place, hit in enumerate(hits) if place == 0 or hit["match"] >= enough]
    return Finding(tuple(_quoted(hit, access) for hit in kept), "best passages")


def read_note(arguments: dict[str, Any], access: Access) -> Finding:
    hits = _ask("read", arguments, access)
    if not hits:
        raise Skip("no note has that name")
    return Finding((_quoted(hits[0], access),), "" if hits[0]["whole"] else "best passages")


def _ask(question: str, arguments: Mapping[str, Any], access: Access) -> list[Hit]:
    if access.connection is None:
        return lookup.QUESTIONS[question](Vault(**access.facts), arguments, access.out_of_time)
    return wire.hits(wire.finish(access.connection, arguments, access.stop_at))


def _quoted(hit: Hit, access: Access) -> Passage:
    lines, above = [], None
    for passage in hit["passages"]:
        if passage["heading"] != above:
            above = passage["heading"]
            lines.append(" > ".join(filter(None, [f"== {hit['path']}", above])))
        elif not hit["whole"]:
            lines.append("[…]")
        lines.append(passage["text"])
    # A remote note has no path here for the host to judge.
    path = f"{access.facts['root']}/{hit['path']}" if access.connection is None else None
    return Passage("\n".join(lines) or f"== {hit['path']} (empty)", path)
