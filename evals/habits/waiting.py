"""How many habits wait to be accepted, by a look at the latest turns that is quick enough for `status`."""

from collections.abc import Iterable
from pathlib import Path

from ...execution.host import Host
from ...execution.receipts.receipt import RecordedTurn
from ..replay.history import History
from .current_planner import CurrentPlanner
from .examples import gather
from .generalising import MIN_EXAMPLES
from .reflection import propose_recipes

# Hermes's history can only be read from its start, so a long one is left to `reflect`.
MAX_HISTORY_BYTES = 4 << 20


def waiting_habits(home: Path, host: Host, recent: Iterable[RecordedTurn]) -> int:
    """`reflect` looks further back, and may find more."""
    stored = home / "state.db"
    is_short = stored.is_file() and sum(part.stat().st_size for part in home.glob("state.db*")) <= MAX_HISTORY_BYTES
    examples = gather(recent, History(stored) if is_short else ())
    if sum(bool(example.leading) for example in examples) < MIN_EXAMPLES - 1:
        return 0
    return sum(proposal.clears_the_bar for proposal in propose_recipes(examples, CurrentPlanner(home, host)))
