"""The model as a strategy. It takes the others' place for one request, and hands it back to them if it fails."""

import time
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from ...planner.errors import PlanError
from ...planner.evidence import Evidence
from ...planner.graph import Plan, Strategy, merge
from ...planner.request import Request
from ...planner.validation import validate
from ...policy.settings.model import ModelSettings, budget_refusal, size_refusal
from ..evidence.situation import Situation
from ..installed.destination import Destination, Prompt
from ..installed.provider import configured_provider
from ..plugins.hookspecs import EvidenceSource, hookimpl
from ..read.catalog import CAPABILITIES
from ..read.reader import Reader
from .answer import CallError
from .attempt import Attempt, refuse_if
from .endpoint import encoded_body, named_destination
from .identity import Pseudonyms, local_names
from .question import INSTRUCTIONS, Question, build_question, reply_schema
from .reply import read_reply
from .wire import ModelCall


class Announcement(NamedTuple):
    destination: Destination
    question: Question
    payload_bytes: int
    calls_left: int


Consent = Callable[[Announcement], str]
"""Tells a person what would go where. Returns how they agreed, or raises `Refusal`."""


class ModelPlanner:
    """A plugin for the hook specs, so its plan meets the very validation, policy and ladder that any other does."""

    def __init__(self, attempt: Attempt, settings: ModelSettings, consent: Consent) -> None:
        self.problem: str | None = None
        """Why the model's plan was not used."""
        self._attempt, self._settings, self._consent = attempt, settings, consent
        self._capabilities = dict(CAPABILITIES)
        self._others: list[Strategy] = []

    @hookimpl
    def evidence_sources(self) -> list[EvidenceSource]:
        return [self._note_situation]

    @hookimpl(wrapper=True)
    def read_capabilities(self) -> Generator[None, list[Sequence[Reader]], Any]:
        answers = yield
        for reader in (reader for answer in answers for reader in answer):
            self._capabilities[reader.name] = reader
        return answers

    @hookimpl(wrapper=True)
    def strategies(self) -> Generator[None, list[Sequence[Strategy]], Any]:
        self._others = [strategy for answer in reversed((yield)) for strategy in answer]
        return [[self._plan]]

    def _note_situation(self, situation: Situation, evidence: Evidence) -> Evidence:
        self._situation = situation
        return evidence

    def _plan(self, request: Request, evidence: Evidence) -> Plan:
        pseudonyms = Pseudonyms(request.cwd, request.home, local_names())
        call = self._authorised_call(build_question(self._situation, evidence, pseudonyms))
        result, started = self._attempt.result, time.monotonic()
        try:
            plan = read_reply(call.answer(), self._capabilities, pseudonyms.restore)
            result.update(outcome="planned", tasks=len(plan.tasks))
            return plan
        except CallError as error:
            result["outcome"], self.problem = error.cause, str(error)
        except PlanError as error:
            result["outcome"], self.problem = "bad_reply", f"the reply is not a valid plan: {str(error)[:300]}"
        finally:
            result.update(sent=call.sent, took_ms=round((time.monotonic() - started) * 1000))
        return merge(validate(strategy(request, evidence), self._capabilities) for strategy in self._others)

    def _authorised_call(self, question: Question) -> ModelCall:
        """Nobody is asked about a call that would be refused anyway."""
        attempt, settings = self._attempt, self._settings
        endpoint = settings.endpoint
        destination = named_destination(endpoint, settings) if endpoint else configured_provider(settings.name)
        prompt = Prompt(INSTRUCTIONS, question.text, reply_schema() if settings.json_schema else None)
        # Hermes builds its request only after consent. That differs from this one by a few settings.
        size = len(encoded_body(destination.origin, destination.model, prompt))
        attempt.facts.update(destination=destination.origin, model=destination.model, payload_bytes=size)
        refuse_if(size_refusal(size))
        spent = attempt.calls_today()
        refuse_if(budget_refusal(spent, settings))
        attempt.facts["consent"] = self._consent(
            Announcement(destination, question, size, settings.daily_calls - spent)
        )
        attempt.spend(settings)
        return ModelCall(destination, prompt, settings.deadline_s)
