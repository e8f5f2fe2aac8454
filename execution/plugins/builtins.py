"""What the layer brings itself."""

from ...planner.graph import Strategy
from ..evidence.agent import agent_source
from ..evidence.conversation import ConversationSource
from ..evidence.languages import rule_strategy
from ..evidence.surroundings import SurroundingsSource
from ..evidence.workspace import WorkspaceSource
from ..read.catalog import BUILT_IN_READERS
from ..read.reader import Reader
from .hookspecs import EvidenceSource, hookimpl


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [WorkspaceSource(), ConversationSource(), agent_source, SurroundingsSource(rule_strategy().parser)]


@hookimpl
def strategies() -> list[Strategy]:
    return [rule_strategy()]


@hookimpl
def read_capabilities() -> list[Reader]:
    return list(BUILT_IN_READERS.values())
