"""Leaves out of a finding whatever the session's own tool would not have shown as it stands.

Nothing is masked or reworded here: what cannot be given unaltered is left for the agent to read.
"""

from dataclasses import replace
from functools import cache

from ...policy.secrets.redaction import holds_secret, may_hold_secret
from ..evidence.situation import Situation
from ..sandbox.protocol import Finding, Passage


class Withheld(Exception):
    """Nothing of a finding may be shown, with the reason."""


def screen_text(finding: Finding, situation: Situation, was_asked_for: bool) -> Finding:
    """The worker cannot ask the host what it refuses or masks, so that is done here."""
    host, is_secret = situation.host, holds_secret if was_asked_for else may_hold_secret
    refusal = cache(host.refusal)

    def objection(passage: Passage) -> str | None:
        if passage.path and (reason := refusal(passage.path)):
            return reason
        if is_secret(passage.text, passage.path or ""):
            return "it may hold a secret"
        return "the agent's own tool would alter it" if host.redact(passage.text) != passage.text else None

    return without(finding, [objection(passage) for passage in finding.passages]) if finding.quotes else finding


def without(finding: Finding, objections: list[str | None]) -> Finding:
    kept = tuple(passage for passage, objection in zip(finding.passages, objections, strict=True) if not objection)
    if len(kept) == len(finding.passages):
        return finding
    if not kept or finding.instructs:
        raise Withheld(next(filter(None, objections)))
    note = f"left out: {len(finding.passages) - len(kept)} that only your own tool may show"
    return replace(finding, passages=kept, note="; ".join(filter(None, [finding.note, note])))
