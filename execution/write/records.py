"""The queue's records: an action, which is one gated call, the approval of a task or a command, and a work order.

Each shares its id with its receipt; times are epoch seconds.
"""

import hashlib
import json
import time
from typing import Any, Literal, Self

from pydantic import Field

from ...planner.records import Record
from ...policy.authority.writes import WriteRisk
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
OPEN_STATES = ("waiting", "granted", "running")
# What Hermes itself asks is queued under these names, in place of a tool's.
QUESTION = "clarify"
PERMISSION = "hermes_approval"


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


class GatedCall(Record):
    """A tool call as the gate saw it."""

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


class Preview(Record):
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
    """Whether no approval of a task covers it: Hermes forbids the command, or the kernel refused it confined."""


class Action(Record):
    id: str
    call: GatedCall
    digest: str
    preview: Preview
    foreseen: bool | None = None
    """None where there was no plan."""
    plan: tuple[str, ...] = ()
    """The writes that the plan names, if this call is one of them."""
    workspace: str | None = None
    """The folder that approving its task would open."""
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
    task: str | None = None
    """The approval of a task under which it ran. `undo` takes back all of a task's actions together."""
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
        """Empty for any other call."""
        command = self.call.arguments.get("command")
        return command if self.call.tool == "terminal" and isinstance(command, str) else ""


class WorkspaceApproval(Record):
    """A person's approval of the rest of an order, or of a conversation's turn, inside one folder."""

    id: str
    action: str
    """The held action that it was given on."""
    conversation: str
    order: str | None
    asked: str
    turn: str
    folder: str
    temporary: str
    decided_by: str
    created: float
    expires: float
    state: Literal["granted", "ended"] = "granted"
    reason: str = ""
    """Why it ended."""

    @property
    def owner(self) -> str:
        return self.conversation


class TrustedCommand(Record):
    """A person's Always for one exact command in one folder."""

    id: str
    action: str
    """The held action that it was given on."""
    digest: str
    command: str
    """With its secrets masked."""
    folder: str
    job: Job | None
    scripts: tuple[FileState, ...]
    decided_by: str
    expires: float
    state: Literal["granted", "ended"] = "granted"
    reason: str = ""
    """Why it ended."""

    @property
    def owner(self) -> str:
        return self.digest

    def is_for(self, job: Job | None) -> bool:
        """A job has only its own, since nobody watches its runs."""
        return (job and job.id) == (self.job and self.job.id)


Approval = WorkspaceApproval | TrustedCommand


class Delivery(Record):
    """One message that `--notify` sent, or failed to."""

    receipt: str
    target: str
    about: OrderState
    outcome: Literal["sent", "failed"]
    result: str


class OrderEvent(Record):
    """What started an order."""

    trigger: str
    on: str
    files: tuple[str, ...] = ()
    delivery: str | None = None
    """A webhook's own id for it."""
    attempt: int = 1
    """Each order that fails having done nothing is followed by another."""


class Order(Record):
    id: str
    request: str
    cwd: str
    dry_run: bool
    key: str | None = None
    notify: str | None = None
    opening: str = ""
    """Its event, as data for the model. It is erased when the order is over."""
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
    def is_undelivered(self) -> bool:
        return bool(self.deliveries) and self.deliveries[-1].outcome != "sent"

    @property
    def owner(self) -> str | None:
        """Neither a dry run nor an order that never reached a conversation uses up the key of the real one."""
        never_began = self.state != "running" and self.session is None
        return None if self.key is None or never_began else json.dumps([self.key, self.dry_run])
