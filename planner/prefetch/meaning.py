"""What the embedding model says about a request, as evidence. The planner itself never runs the model."""

from collections.abc import Mapping

from ..evidence import Evidence, Fact

MAX_QUESTION_CHARS = 400
OWN_LIFE = "about_own_life"
"""Its text is the request's own words, as they were embedded. It is there whenever the model answered."""
CLOSEST_NOTE = "closest_note"
"""It names no note."""
CLOSE_SKILL, CLOSE_EXAMPLE = "close_skill", "close_example"
"""Their text is a skill's name, and one of a habit's examples."""


def scored(kind: str, text: str, score: float) -> Fact:
    return Fact(kind=kind, text=text, source="embeddings", detail=f"{score:.3f}")


def scores(evidence: Evidence, kind: str) -> Mapping[str, float]:
    return {fact.text: float(fact.detail) for fact in evidence.facts if fact.kind == kind}
