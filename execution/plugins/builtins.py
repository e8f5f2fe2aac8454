"""What the layer brings itself."""

from pathlib import Path

from ...planner.capabilities.builtin import Query, ReadFile, SearchFiles
from ...planner.graph import Strategy
from ..evidence.agent import agent_source
from ..evidence.conversation import ConversationSource
from ..evidence.workspace import WorkspaceSource
from ..files import gitignore
from ..read.reader import Reader, Supplies
from ..receipts.store import ReceiptStore
from ..turn.situation import Situation
from .hookspecs import EvidenceSource, ReceiptSink, hookimpl
from .languages import rule_strategy

# The worker loads the package under this name, whatever Hermes calls it.
_READ = "hermes_planner.execution.read"


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [WorkspaceSource(), ConversationSource(), agent_source]


@hookimpl
def strategies() -> list[Strategy]:
    return [rule_strategy()]


@hookimpl
def read_capabilities() -> list[Reader]:
    return [
        Reader(name="read_file", arguments=ReadFile, function=f"{_READ}.read_file:read_file"),
        Reader(
            name="search_files",
            arguments=SearchFiles,
            function=f"{_READ}.search_files:search_files",
            tool="search_files",
            supply=_ignore_rules,
        ),
        Reader(
            name="session_search",
            arguments=Query,
            function=f"{_READ}.session_search:session_search",
            tool="session_search",
            sources=_history_files,
        ),
    ]


@hookimpl
def receipt_sinks(folder: Path) -> list[ReceiptSink]:
    return [ReceiptStore(folder).append]


def _history_files(situation: Situation) -> list[str]:
    database = (situation.home / "state.db").resolve()
    files = [f"{database}{suffix}" for suffix in ("", "-wal", "-shm")]
    return [file for file in files if Path(file).is_file()] if database.is_file() else []


def _ignore_rules(situation: Situation, seconds_left: float) -> Supplies:
    root = situation.scope.root_of(situation.request.cwd) or situation.request.cwd
    return Supplies({root: gitignore.around(root)})
