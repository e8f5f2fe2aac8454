"""Takes samples of a read's track record, from the receipts of one kind of traffic."""

from typing import NamedTuple

from pydantic import JsonValue

from ...policy.authority.ladder import UNATTENDED
from ...policy.authority.thresholds import DEMOTION_WINDOW, Share
from ..receipts.store import ReceiptStore

Grounds = dict[str, JsonValue]
"""One item of a receipt's `evidence`. Its `source` says what the other keys mean."""
_MEASURES = {"precision": ("confirmed", "planned"), "taken": ("briefed - read_again", "briefed")}
# Earlier releases scored all traffic under the names that are now chat's.
_NAMES = ", ".join(f"'{platform}'" for platform in UNATTENDED)
_IS_ITS_OWN = f"(instr(capability, '@') OR coalesce(json_extract(body, '$.platform'), '') NOT IN ({_NAMES}))"
_NO_END = 2**63 - 1


class Sample(NamedTuple):
    measure: str
    share: Share
    first: str | None
    last: str | None
    """The ids of the oldest and the newest receipt in it."""

    def as_evidence(self) -> Grounds:
        ends = {"from": self.first, "to": self.last}
        return {"source": "receipts", "measure": self.measure, **self.share.as_json(), **ends}


def sample(
    store: ReceiptStore, name: str, measure: str, window: int, after: int, before: int = _NO_END, mixed: bool = False
) -> Sample:
    """The newest scored turns between two rows of the receipts. `mixed` counts as an earlier release did."""
    hits, total = _MEASURES[measure]
    rows = store.query(
        f"""SELECT {hits}, {total}, receipt FROM tallies CROSS JOIN entries USING (seq)
            WHERE capability = :name AND {total} > 0 AND seq > :after AND seq < :before AND (:mixed OR {_IS_ITS_OWN})
            ORDER BY seq DESC LIMIT :window""",
        {"name": name, "after": after, "before": before, "mixed": mixed, "window": window},
    )
    share = Share(sum(row[0] for row in rows), sum(row[1] for row in rows), len(rows))
    return Sample(measure, share, rows[-1][2] if rows else None, rows[0][2] if rows else None)


def demotion_samples(
    store: ReceiptStore, name: str, after: int, before: int = _NO_END, mixed: bool = False
) -> tuple[Sample, Sample]:
    """How precise its plans were, and how often the agent took what it was given."""
    precision, taken = (sample(store, name, measure, DEMOTION_WINDOW, after, before, mixed) for measure in _MEASURES)
    return precision, taken
