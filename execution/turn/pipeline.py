"""From a request to a briefing. Nothing here catches a failure; the boundary around a turn does."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...planner.errors import RequestError
from ...planner.evidence import Evidence
from ...planner.graph import merge
from ...planner.request import MAX_REQUEST_CHARS, Request
from ...planner.validation import validate
from ...policy.authority.ladder import Rung
from ...policy.authority.verdicts import PolicyContext, judge
from ...policy.settings.config import Settings
from ..evidence.history import briefing_chars
from ..host import Host
from ..plugins.extensions import Extensions
from ..read.reader import Reader
from ..sandbox.confine import confinement_obstacle
from ..sandbox.pool import Pool
from .briefing import compose
from .executor import ReadExecutor
from .result import Outcome
from .roots import build_scope
from .shadow import simulate
from .situation import Message, Situation


@dataclass(frozen=True)
class Incoming:
    text: str
    cwd: str | os.PathLike[str] | None
    session: str
    history: Sequence[Message]
    flags: tuple[str, ...] = ("SHADOW", "READ", "BRAIN")
    """What the operator types is its own permission, so only a live turn narrows these."""


class Pipeline:
    def __init__(self, home: Path, extensions: Extensions) -> None:
        self.home = home
        self.extensions = extensions
        self.pool = Pool({name: reader.function for name, reader in extensions.readers.items()})

    def plan(self, incoming: Incoming, host: Host, settings: Settings, rungs: Mapping[str, Rung]) -> Outcome:
        situation = self._situate(incoming, host, settings)
        evidence = Evidence()
        for source in self.extensions.sources:
            evidence = source(situation, evidence)
        known = self.extensions.capabilities
        plans = [validate(strategy(situation.request, evidence), known) for strategy in self.extensions.strategies]
        plan = validate(merge(plans), known)
        readers = {name: _obstacle(reader, situation) for name, reader in self.extensions.readers.items()}
        policy = PolicyContext(situation.scope, rungs, readers, cache(situation.resolve), cache(host.refusal))
        verdicts = judge(plan, policy)
        return Outcome(situation, evidence, plan, policy, verdicts, simulate(plan, verdicts))

    def read(self, planned: Outcome, give_up_at: float) -> Outcome:
        situation = planned.situation
        executor = ReadExecutor(self.pool, self.extensions.readers, situation, planned.policy, give_up_at)
        steps = executor.run(planned.plan, planned.verdicts)
        allowed = planned.having("brief")
        briefable = [step for step in steps if step.task.id in allowed]
        room = situation.settings.conversation_chars - briefing_chars(situation.history)
        briefing = compose(briefable, situation.request.cwd, min(situation.host.briefing_limit, room))
        return replace(planned, steps=steps, briefing=briefing)

    def _situate(self, incoming: Incoming, host: Host, settings: Settings) -> Situation:
        if len(incoming.text) > MAX_REQUEST_CHARS:
            raise RequestError(f"the request is longer than {MAX_REQUEST_CHARS:,} characters; shorten it")
        cwd = os.path.expanduser(incoming.cwd or host.cwd)
        if not os.path.isdir(cwd):
            raise RequestError(f"{cwd} is not a directory; name one that exists")
        cwd = os.path.realpath(cwd)
        # Half of a surrogate pair, from a terminal or from JSON, cannot be stored or sent.
        text = incoming.text.encode(errors="replace").decode()
        request = Request(text=text, cwd=cwd, home=os.path.realpath(host.tilde), session=incoming.session)
        scope = build_scope(cwd, self.home, settings, host)
        return Situation(
            request=request,
            history=incoming.history,
            home=self.home,
            settings=settings,
            scope=scope,
            host=host,
            flags=incoming.flags,
        )


def _obstacle(reader: Reader, situation: Situation) -> str | None:
    tools = situation.host.tools
    if tools is not None and reader.tool not in tools:
        return f"the session has no {reader.tool} tool"
    if obstacle := reader.obstacle(situation):
        return obstacle
    problem = confinement_obstacle(situation.settings.allow_unconfined_reads)
    return f"reads cannot be confined: {problem}" if problem else None
