"""`search_notes` and `read_note`, as they run in the confined worker."""

from typing import cast

from ...planner.calls import Arguments
from ..sandbox.protocol import Access, Finding, Passage, Skip
from . import lookup
from .api import wire
from .lookup import NoteHit
from .vault import LastRun, Vault, preload

# A briefing stays in the conversation, so a note that matches much less than the best is left out.
_NEARLY_AS_GOOD, _NEARLY_AS_GOOD_UNASKED = 0.6, 0.85

# Only the worker imports this module, and it can import nothing once it is confined.
preload()


def search_notes(arguments: Arguments, access: Access) -> Finding:
    hits = _ask("search", arguments, access)
    if not hits:
        raise Skip("nothing found")
    enough = (_NEARLY_AS_GOOD if arguments["query"] else _NEARLY_AS_GOOD_UNASKED) * max(map(_worth, hits))
    kept = [hit for place, hit in enumerate(hits) if place == 0 or _worth(hit) >= enough]
    return Finding(tuple(_quoted(hit, access) for hit in kept), "best passages" + _unsearched(access))


def read_note(arguments: Arguments, access: Access) -> Finding:
    hits = _ask("read", arguments, access)
    if not hits:
        raise Skip("no note has that name")
    return Finding((_quoted(hits[0], access),), "" if hits[0]["whole"] else "best passages")


def _worth(hit: NoteHit) -> float:
    return hit.get("score", hit["match"])


def _ask(question: str, arguments: Arguments, access: Access) -> list[NoteHit]:
    if access.connection is None:
        asked = cast(lookup.Question, {**arguments, **access.facts["meaning"]})
        return lookup.QUESTIONS[question](_vault(access), asked, access.out_of_time)
    hits = wire.hits(wire.finish(access.connection, arguments, access.stop_at))
    # The server may have other exclusions than this home.
    return [hit for hit in hits if not access.facts or _vault(access).allows(hit["path"])]


def _vault(access: Access) -> Vault:
    return Vault(**access.facts["vault"])


def _unsearched(access: Access) -> str:
    if access.connection is not None:
        return ""
    if not (last := LastRun.load(_vault(access))) or last.error:
        return "; not all notes are indexed yet"
    return f"; {last.skipped} unreadable or linked left out" if last.skipped else ""


def _quoted(hit: NoteHit, access: Access) -> Passage:
    path = hit.get("file") or f"{_vault(access).root}/{hit['path']}"
    if hit.get("text", "").strip():
        return Passage(f"== {hit['path']}\n" + hit["text"].rstrip("\n"), path)
    lines, above = [], None
    for passage in hit["passages"]:
        is_new = passage["heading"] != above
        above = passage["heading"]
        lines += [" > ".join(filter(None, [f"== {hit['path']}", above])) if is_new else "[…]", passage["text"]]
    return Passage("\n".join(lines) or f"== {hit['path']} (empty)", path)
