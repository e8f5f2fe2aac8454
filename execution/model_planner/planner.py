"""What `plan --model` does: gets a person's consent, spends one call of the budget, and asks a model for the plan.

No live turn can import this.
"""

import os
import time
from collections.abc import Callable, Generator, Sequence
from datetime import UTC, datetime
from importlib.metadata import entry_points
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from ...planner.errors import PlanError, Refusal
from ...planner.evidence import Evidence, Request
from ...planner.graph import Plan, Strategy, merge
from ...planner.validation import validate
from ...policy.settings.config import ModelSettings
from ...policy.settings.flags import PREFIX, Flags
from ..host import Host
from ..installed.provider import Destination, Prompt, destination_of, encoded_body
from ..layer import Layer
from ..plugins.hookspecs import PROJECT, hookimpl
from ..read.catalog import CAPABILITIES
from ..read.reader import Reader
from ..receipts.entry import ReceiptEntry, new_receipt_id
from ..receipts.store import ReceiptStore
from ..storage.home import data_folder
from ..storage.locking import locked
from ..storage.toml_files import load_settings
from .question import INSTRUCTIONS, Pseudonyms, Question, build_question, local_names, reply_schema
from .reply import read_reply
from .wire import CallError, ModelCall

CAPABILITY = "model_plan"
MAX_PAYLOAD_BYTES = 60_000

Consent = Callable[[Destination, Question, int, int], str]
"""Given also the payload's size and the calls left today, it says how a person agreed, or raises `Refusal`."""


def plan_with_model(
    home: Path, request: str, *, cwd: str | None, read: bool, host: Callable[[], Host], consent: Consent
) -> dict[str, Any]:
    """`Layer.plan`'s answer, with a `model` key that says whose plan it is. Raises `Refusal`."""
    with Attempt(data_folder(home)) as attempt:
        if not Flags(os.environ).on("EGRESS"):
            raise Refusal(f"asking a model is switched off; set {PREFIX}SHADOW=1 and {PREFIX}EGRESS=1")
        _require_small(len(request.encode(errors="replace")))
        planner = ModelPlanner(attempt, load_settings(data_folder(home)).model, consent)
        installed = [point.load() for point in entry_points(group=PROJECT)]
        with Layer(home, flags=(), plugins=[*installed, planner]) as layer:
            plan = layer.plan(request, cwd=cwd, read=read, host=host)
    model = {"used": planner.problem is None, "outcome": attempt.result["outcome"], "problem": planner.problem}
    model |= {"destination": attempt.facts["destination"], "name": attempt.facts["model"], "receipt": attempt.id}
    return plan | {"model": model}


class Attempt:
    """One attempt to ask a model. However its `with` block ends, it leaves one receipt, which holds no content."""

    def __init__(self, folder: Path) -> None:
        self.id = new_receipt_id()
        self.facts: dict[str, Any] = dict.fromkeys(("destination", "model", "payload_bytes", "consent"))
        self.result: dict[str, Any] = {"outcome": "failed"}
        self._folder, self._store = folder, ReceiptStore(folder)
        self._spent = False

    def calls_left(self, settings: ModelSettings) -> int:
        """The calls left today, or a refusal. They are counted from the receipts, so the two cannot disagree."""
        today, budget = datetime.now(UTC).date().isoformat(), settings.daily_calls
        stored = takewhile(lambda receipt: receipt.time >= today, self._store.newest_first(CAPABILITY))
        known = [*stored, *(entry.as_receipt() for entry in self._store.waiting.read() if entry.phase == "open")]
        spent = sum((each.capability, each.decision, each.time[:10]) == (CAPABILITY, "send", today) for each in known)
        if spent >= budget:
            raise Refusal(
                f"the daily budget of {budget} calls is spent; wait for 00:00 UTC or raise [model] daily_calls"
            )
        return budget - spent

    def spend(self, settings: ModelSettings) -> None:
        """Takes one call from the budget, by opening the receipt."""
        with locked(self._folder / "model.lock"):
            spent = settings.daily_calls - self.calls_left(settings)
            evidence = [
                {"source": "consent", "given_by": self.facts["consent"], "to": self.facts["destination"]},
                {"source": "budget", "calls_today": spent, "daily_calls": settings.daily_calls},
            ]
            self._open("send", "the flag is on, a person consented, and the budget has room", evidence=evidence)
        self._spent = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        if not self._spent:
            # Only a refusal's words are the layer's own. Another error may quote the request or a path.
            reason = str(error) if isinstance(error, Refusal) else f"stopped by {type(error).__name__}"
            self._open("refuse", reason, dry_run=True)
            self.result = {"outcome": "refused", "sent": False}
        elif kind is KeyboardInterrupt:
            self.result["outcome"] = "interrupted"
        self._store.append(ReceiptEntry.closing(self.id, **self.result))

    def _open(self, decision: str, reason: str, **details: Any) -> None:
        details |= self.facts | {"actor": "operator", "capability": CAPABILITY, "asked": "plan --model"}
        self._store.append(ReceiptEntry.opening(self.id, decision=decision, reason=reason, **details))


class ModelPlanner:
    """The model as a strategy, which takes the others' place for one request and hands it back if the model fails.

    It is a plugin, so its plan meets the very validation, policy and ladder that any other does.
    """

    def __init__(self, attempt: Attempt, settings: ModelSettings, consent: Consent) -> None:
        self.problem: str | None = None
        """Why the model's plan was not used."""
        self._attempt, self._settings, self._consent = attempt, settings, consent
        self._capabilities = dict(CAPABILITIES)
        self._others: list[Strategy] = []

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

    def _plan(self, request: Request, evidence: Evidence) -> Plan:
        pseudonyms = Pseudonyms(request.cwd, request.home, local_names())
        call = self._authorised_call(build_question(request.text, evidence, pseudonyms))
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
        """Gets consent and spends the budget. Nobody is asked about a call that would be refused anyway."""
        attempt, settings = self._attempt, self._settings
        destination = destination_of(settings)
        prompt = Prompt(INSTRUCTIONS, question.text, reply_schema() if settings.json_schema else None)
        # Hermes builds its request only after consent. That differs from this one by a few settings.
        size = len(encoded_body(destination.origin, destination.model, prompt))
        attempt.facts.update(destination=destination.origin, model=destination.model, payload_bytes=size)
        _require_small(size)
        attempt.facts["consent"] = self._consent(destination, question, size, attempt.calls_left(settings))
        attempt.spend(settings)
        return ModelCall(destination, prompt, settings.deadline_s)


def _require_small(size: int) -> None:
    if size > MAX_PAYLOAD_BYTES:
        raise Refusal(
            f"the payload has at least {size:,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}; shorten the request"
        )
