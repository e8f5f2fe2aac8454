"""Builds the receipts of actions, confined commands, approvals and orders."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ...policy.secrets.redaction import MASK, redact, redacted_head
from ..receipts.entry import ReceiptEntry
from .records import Action, Order, TrustedCommand, WorkspaceApproval

MAX_TEXT_CHARS = 8_000


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def excerpt(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """The start of a text, with its secrets masked, and marked where it was cut."""
    if len(text) <= limit:
        return redact(text)
    return f"{redacted_head(text, limit)}… [cut; {len(text):,} characters in all]"


def printable(text: str) -> str:
    """The text with nothing in it that could move a cursor or hide a line."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def headline(text: str, width: int) -> str:
    """The start of a text on one line, with its secrets masked."""
    line = " ".join(printable(excerpt(text)).split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def action_opening(action: Action) -> ReceiptEntry:
    preview, is_secret = action.preview, action.preview.may_hold_credentials
    if action.trusted_by:
        scope = "inside the paths" if action.is_edit else "the command" if action.command else "the call"
        rung, decision, reason = "trust", "trust", f"{scope} that receipt {action.trusted_by} trusted"
    elif action.is_covered:
        rung, decision, reason = "trust", "approve", _covered(action)
    elif action.state == "proposed":
        rung, decision, reason = "propose", "propose", action.result
    elif preview.refusal:
        rung, decision, reason = "propose", "refuse", excerpt(preview.refusal)
    else:
        rung, decision, reason = "propose", "hold", "it waits for a person's decision"
    return _opening(
        action,
        2_000,
        rung=rung,
        evidence=[f"{target.real} was {target.content}" for target in preview.targets],
        decision=decision,
        reason=reason,
        dry_run=action.state == "proposed",
        summary=excerpt(preview.summary),
        digest=action.digest,
        preview=MASK if is_secret else excerpt(preview.text),
        risk=preview.risk,
        warning=preview.warning,
        foreseen=action.foreseen,
        hermes_asked=action.hermes_asked and excerpt(action.hermes_asked),
    )


def action_closing(action: Action) -> ReceiptEntry:
    decided: dict[str, Any] = {}
    if action.is_covered:
        decided = {"rung": "trust", "decision": "approve", "reason": _covered(action), "approval": action.approval}
        decided |= {"decided_by": action.decided_by, "confined": action.call.tool == "terminal"}
    elif action.decided:
        decision, verb = ("reject", "rejected") if action.state == "rejected" else ("approve", "approved")
        decided = {"decision": decision, "reason": f"{verb} by {action.decided_by} at {moment(action.decided)}"}
        decided |= {"rung": "propose" if action.state == "rejected" else "act", "decided_by": action.decided_by}
    is_secret = action.state == "done" and action.preview.may_hold_credentials
    return ReceiptEntry.closing(action.id, outcome=action.state, result=MASK if is_secret else action.result, **decided)


def read_only_opening(action: Action) -> ReceiptEntry:
    reason = "it only reads, so the gate lets it run unasked where it can change nothing"
    return _opening(action, 200, decision="confine", reason=reason, confined=True)


def approval_opening(approval: WorkspaceApproval | TrustedCommand) -> ReceiptEntry:
    person, folder, evidence = approval.decided_by, approval.folder, [f"given on action {approval.action}"]
    opening = partial(ReceiptEntry.opening, approval.id, actor=person, rung="trust", decision="approve")
    opening = partial(opening, evidence=evidence, action=approval.action, expires=moment(approval.expires))
    if isinstance(approval, WorkspaceApproval):
        scope = "order" if approval.order else "turn"
        reason = f"{person} let the rest of the {scope} edit files and run commands in {folder}"
        return opening(
            capability="workspace", asked=approval.asked, reason=reason, order=approval.order, paths=[folder]
        )
    evidence += [f"{script.path} was {script.content}" for script in approval.scripts]
    job = approval.job
    who = f"job {job.name}" if job else "every conversation and order"
    reason = f"{person} let {who} run this exact command in {folder} unasked"
    return opening(capability="trusted_command", asked=approval.command, reason=reason, cwd=folder, job=job and job.id)


def order_opening(order: Order, flags: Sequence[str], **details: Any) -> ReceiptEntry:
    details = order.model_dump(include={"cwd", "key", "notify", "time_limit_s", "max_calls"}) | details
    return ReceiptEntry.opening(
        order.id,
        asked=excerpt(order.request),
        rung="propose",
        evidence=[f"flags in force: {', '.join(flags) or 'none'}"],
        decision="propose" if order.dry_run else "run",
        reason="a dry run: writes are only previewed" if order.dry_run else "WRITE is on, and writes wait at the gate",
        dry_run=order.dry_run,
        plan=order.model_dump(mode="json", include={"tasks"}),
        **order.model_dump(mode="json", include={"event"}, exclude_none=True),
        **{"capability": "order"} | details,
    )


def order_closing(order: Order, actions: Sequence[Action]) -> ReceiptEntry:
    return ReceiptEntry.closing(
        order.id,
        outcome=order.state,
        rung="act" if any(action.state in ("done", "failed", "unknown") for action in actions) else "propose",
        result=excerpt(order.reason),
        answer=excerpt(order.answer),
        actions=[action.id for action in actions],
        spent_s=round(order.spent_s, 1),
        **order.model_dump(mode="json", include={"session", "model_calls", "declined", "deliveries"}),
    )


def _opening(action: Action, asked_chars: int, **fields: Any) -> ReceiptEntry:
    """An opening with the call and where it came from."""
    call = action.call
    arguments = MASK if action.preview.may_hold_credentials else _without_secrets(call.arguments)
    fields |= call.model_dump(include={"actor", "order", "session", "turn", "cwd"})
    asked = excerpt(call.asked, asked_chars)
    return ReceiptEntry.opening(action.id, capability=call.tool, asked=asked, arguments=arguments, **fields)


def _covered(action: Action) -> str:
    return f"approved with its workspace by {action.decided_by}, in receipt {action.approval}"


def _without_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, name) for item in value]
    if isinstance(value, str):
        is_named_like_a_secret = MASK in redact(f"{name}=x")
        return MASK if is_named_like_a_secret else excerpt(value)
    return value
