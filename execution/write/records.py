"""The records that the queue stores: a gated call, its action, a person's wider approval, and a work order.

An action, an approval and an order each share their id with their receipt. Times are epoch seconds.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field

from ...planner.errors import Refusal
from ...planner.records import Record
from ...policy.authority.scope import credential_refusal
from ...policy.authority.writes import FILE_TOOLS, WriteRisk
from ..receipts.entry import new_receipt_id
from ..receipts.receipt import RecordedTask

ActionState = Literal[
    "waiting",
    "granted",
    "running",
    "done",
    "failed",
    "unknown",
    "answered",
    "rejected",
    "expired",
    "stale",
    "withdrawn",
    "proposed",
    "refused",
]
OrderState = Literal[
    "running",
    "waiting",
    "completed",
    "failed",
    "unknown",
    "refused",
    "interrupted",
    "out_of_time",
    "out_of_calls",
    "rejected",
    "expired",
    "stale",
]
HEADLINES: Mapping[OrderState, str] = {
    "running": "is running",
    "waiting": "is waiting",
    "completed": "is completed",
    "failed": "failed",
    "unknown": "ended in an unknown state",
    "refused": "did not start",
    "interrupted": "was stopped",
    "out_of_time": "ran out of time",
    "out_of_calls": "ran out of model calls",
    "rejected": "ended, rejected",
    "expired": "expired",
    "stale": "ended, out of date",
}
"""Each state of an order, as it completes "The order"."""
WENT_AHEAD = ("done", "failed", "granted", "answered")
OPEN_STATES = ("waiting", "granted", "running")
# What Hermes itself asks is queued under these names, in place of a tool's.
QUESTION = "clarify"
PERMISSION = "hermes_approval"


class OnlyOnce(Refusal):
    """A call can be approved, but not with its workspace or with Always."""


class QueueRecord(Record):
    def replace(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Surface(Record):
    """Where a conversation's person is."""

    kind: Literal["terminal", "tui", "chat"]
    key: str
    """Hermes's key for the session there."""
    platform: str = ""
    chat: str = ""


class Job(Record):
    """A cron job, as it was when a run of it made a call."""

    id: str
    name: str
    target: str
    """The chat that it delivers to, as `hermes send` names it. Empty if there is none."""

    @property
    def owner(self) -> str:
        return f"job {self.id}"


class GatedCall(QueueRecord):
    """A tool call, with the conversation that it came from."""

    tool: str
    arguments: dict[str, Any]
    cwd: str
    conversation: str
    """The order's id, the job's `owner`, or else the session's id. A subagent's call has its parent's."""
    order: str | None = None
    session: str = ""
    turn: str = ""
    actor: str = "agent"
    asked: str = ""
    origin_turn: str = ""
    """The conversation's turn, which for a subagent's call is its parent's."""
    surface: Surface | None = None
    job: Job | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.tool, self.arguments, self.cwd], sort_keys=True).encode()).hexdigest()


class FileState(Record):
    path: str
    real: str
    content: str
    """A fingerprint, or "absent"."""


class Preview(QueueRecord):
    """What a person is shown of a call."""

    summary: str
    text: str
    risk: WriteRisk
    warning: str | None = None
    targets: tuple[FileState, ...] = ()
    pinned: dict[str, Any] | None = None
    """The arguments with every path made absolute, which is what runs. None where approval stores a grant."""
    refusal: str | None = None
    """Why the edit must not run, whoever approves it."""
    needs_a_person: bool = False
    """Whether no approved workspace covers it: Hermes forbids the command, or the kernel refused it confined."""

    @property
    def may_hold_credentials(self) -> bool:
        return any(credential_refusal(target.real) for target in self.targets)

    def warning_of(self, warning: str | None) -> Self:
        """The preview with one more warning."""
        return self.replace(warning="; ".join(filter(None, [self.warning, warning])) or None)


class Action(QueueRecord):
    """A gated call, from the moment that it is held or let through until its receipt is closed."""

    id: str
    call: GatedCall
    digest: str
    preview: Preview
    foreseen: bool | None = None
    """None where there was no plan."""
    plan: tuple[str, ...] = ()
    """The writes that the plan names, if this call is one of them."""
    workspace: str | None = None
    """The folder that `--workspace` would open."""
    scripts: tuple[FileState, ...] | None = None
    """The files that a held command runs. None where Always cannot cover it."""
    created: float
    expires: float
    state: ActionState = "waiting"
    decided: float | None = None
    """When a person approved or rejected it."""
    decided_by: str | None = None
    finished: float | None = None
    """When it stopped running."""
    trusted_by: str | None = Field(default=None, alias="lane")
    """The receipt of the promotion, or of the Always, that let it run unasked."""
    approval: str | None = Field(default=None, alias="task")
    """The approved workspace under which it ran. `undo` takes back all of a workspace's actions together."""
    is_covered: bool = False
    """Whether that approval is what let it run. A person may also have approved it singly."""
    hermes_asked: str | None = None
    """Hermes's own request for approval, which approving this action answers."""
    result: str = ""
    left: tuple[FileState, ...] = ()
    """Its files as it left them, once an edit is done."""
    reported: bool = False
    """Whether the model knows how it stands."""
    announced: float = 0
    """When its job's message last named it."""

    @classmethod
    def new(cls, call: GatedCall, preview: Preview, expiry_s: float, **fields: Any) -> Self:
        now = time.time()
        identity = {"id": new_receipt_id(), "digest": call.digest, "created": now, "expires": now + expiry_s}
        return cls.model_validate({"call": call, "preview": preview, **identity, **fields})

    @property
    def owner(self) -> str:
        return self.call.conversation

    @property
    def command(self) -> str:
        """The shell command, if it is one that runs in this machine's own shell and in the foreground."""
        return self.call.arguments.get("command", "") if self.call.tool == "terminal" and self.preview.targets else ""

    @property
    def is_edit(self) -> bool:
        return self.call.tool in FILE_TOOLS

    @property
    def lifetime_s(self) -> float:
        return self.expires - self.created

    @property
    def calls_for_a_turn(self) -> bool:
        """Whether the model can go on: it went ahead, or the person said why not."""
        return self.state in WENT_AHEAD or (self.state == "rejected" and bool(self.result))


class Approval(QueueRecord):
    """A person's approval that reaches beyond the call that it was given on."""

    id: str = Field(default_factory=new_receipt_id)
    action: str
    """The held action that it was given on."""
    folder: str
    decided_by: str
    expires: float
    state: Literal["granted", "ended"] = "granted"
    reason: str = ""
    """Why it ended."""


class WorkspaceApproval(Approval):
    """The rest of an order, or of a conversation's turn, may work inside one folder."""

    conversation: str
    order: str | None
    asked: str
    turn: str
    temporary: str
    created: float

    @property
    def owner(self) -> str:
        return self.conversation


class TrustedCommand(Approval):
    """Always: one exact command may run unasked in one folder."""

    digest: str
    command: str
    """With its secrets masked."""
    job: Job | None
    scripts: tuple[FileState, ...]

    @property
    def owner(self) -> str:
        return self.digest

    def is_for(self, job: Job | None) -> bool:
        """Whether it holds for this job, or for none. A job has only its own, since nobody watches it."""
        return (job and job.id) == (self.job and self.job.id)


class Delivery(Record):
    """One message that `--notify` sent, or failed to."""

    receipt: str
    target: str
    about: OrderState
    outcome: Literal["sent", "failed"]
    result: str


class OrderEvent(QueueRecord):
    """What started an order."""

    trigger: str
    on: str
    files: tuple[str, ...] = ()
    delivery: str | None = None
    """A webhook's own id for it."""
    attempt: int = 1
    """Each order that fails having done nothing is followed by another."""
    echoes: int = 0
    """How many orders in a row, with this one, were started only by files that the one before may have written."""


class Order(QueueRecord):
    """A request that Hermes works on unattended."""

    id: str
    request: str
    cwd: str
    dry_run: bool
    key: str | None = None
    notify: str | None = None
    event_data: str = Field(default="", alias="opening")
    """Its event, in words for the model. It is erased when the order is over."""
    event: OrderEvent | None = None
    tasks: tuple[RecordedTask, ...] = ()
    time_limit_s: float
    max_calls: int
    state: OrderState = "running"
    session: str | None = None
    spent_s: float = 0
    model_calls: int = 0
    wants_more_calls: bool = False
    ended: float | None = None
    answer: str = ""
    reason: str = ""
    declined: tuple[str, ...] = ()
    deliveries: tuple[Delivery, ...] = ()

    @property
    def has_ended_badly(self) -> bool:
        return self.state not in (*OPEN_STATES, "completed", "rejected")

    @property
    def needs_attention(self) -> bool:
        """Whether a command that worked on it exits 1."""
        is_stuck = self.state == "running" or (self.state == "waiting" and bool(self.reason))
        return self.has_ended_badly or is_stuck or self.is_undelivered

    @property
    def is_undelivered(self) -> bool:
        return bool(self.deliveries) and self.deliveries[-1].outcome != "sent"

    @property
    def owner(self) -> str | None:
        """Its key. Neither a dry run nor an order that never reached a conversation uses up that of the real one."""
        never_began = self.state != "running" and self.session is None
        return None if self.key is None or never_began else json.dumps([self.key, self.dry_run])
