"""Builds the receipts of actions, confined commands, approvals and orders."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ...policy.authority.scope import credential_refusal
from ...policy.secrets.redaction import MASK, redact, redacted_head
from ..receipts.entry import ReceiptEntry
from .records import Action, Approval, GatedCall, Order, WorkspaceApproval

MAX_TEXT_CHARS = 8_000


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def excerpt(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Redacted, and marked where it was cut."""
    if len(text) <= limit:
        return redact(text)
    return f"{redacted_head(text, limit)}… [cut; {len(text):,} characters in all]"


def action_opening(action: Action) -> ReceiptEntry:
    call, preview = action.call, action.preview
    if action.trusted_by:
        scope = "the command" if action.command else "inside the paths"
        rung, decision, reason = "trust", "trust", f"{scope} that receipt {action.trusted_by} trusted"
    elif action.is_covered:
        rung, decision, reason = "trust", "approve", _covered(action)
    elif action.state == "proposed":
        rung, decision, reason = "propose", "propose", action.result
    elif preview.refusal:
        rung, decision, reason = "propose", "refuse", excerpt(preview.refusal)
    else:
        rung, decision, reason = "propose", "hold", "it waits for a person's decision"
    is_secret = _touches_credentials(action)
    return ReceiptEntry.opening(
        action.id,
        actor=call.actor,
        capability=call.tool,
        asked=excerpt(call.asked, 2_000),
        rung=rung,
        evidence=[f"{target.real} was {target.content}" for target in preview.targets],
        decision=decision,
        reason=reason,
        dry_run=action.state == "proposed",
        order=call.order,
        session=call.session,
        turn=call.turn,
        cwd=call.cwd,
        summary=excerpt(preview.summary),
        arguments=MASK if is_secret else _without_secrets(call.arguments),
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
        decided = {"rung": "trust", "decision": "approve", "reason": _covered(action), "approval": action.task}
        decided |= {"decided_by": action.decided_by, "confined": action.call.tool == "terminal"}
    elif action.decided:
        decision, verb = ("reject", "rejected") if action.state == "rejected" else ("approve", "approved")
        decided = {"decision": decision, "reason": f"{verb} by {action.decided_by} at {moment(action.decided)}"}
        decided |= {"rung": "propose" if action.state == "rejected" else "act", "decided_by": action.decided_by}
    is_secret = action.state == "done" and _touches_credentials(action)
    return ReceiptEntry.closing(action.id, outcome=action.state, result=MASK if is_secret else action.result, **decided)


def read_only_opening(receipt: str, call: GatedCall) -> ReceiptEntry:
    return ReceiptEntry.opening(
        receipt,
        actor=call.actor,
        capability=call.tool,
        asked=excerpt(call.asked, 200),
        rung=None,
        evidence=[],
        decision="confine",
        reason="it only reads, so the gate lets it run unasked where it can change nothing",
        dry_run=False,
        order=call.order,
        session=call.session,
        turn=call.turn,
        cwd=call.cwd,
        arguments=_without_secrets(call.arguments),
        confined=True,
    )


def read_only_closing(receipt: str, outcome: str, refusal: str | None) -> ReceiptEntry:
    return ReceiptEntry.closing(receipt, outcome=outcome, result=refusal or "")


def approval_opening(approval: Approval) -> ReceiptEntry:
    person, evidence = approval.decided_by, [f"given on action {approval.action}"]
    opening = partial(
        ReceiptEntry.opening,
        approval.id,
        actor=person,
        rung="trust",
        evidence=evidence,
        decision="approve",
        dry_run=False,
        action=approval.action,
        expires=moment(approval.expires),
    )
    if isinstance(approval, WorkspaceApproval):
        scope = "order" if approval.order else "turn"
        reason = f"{person} let the rest of the {scope} edit files and run commands in {approval.folder}"
        return opening(
            capability="workspace", asked=approval.asked, reason=reason, order=approval.order, paths=[approval.folder]
        )
    who = f"job {approval.job.name}" if approval.job else "every conversation and order"
    return opening(
        capability="trusted_command",
        asked=approval.command,
        evidence=[*evidence, *(f"{script.path} was {script.content}" for script in approval.scripts)],
        reason=f"{person} let {who} run this exact command in {approval.folder} unasked",
        cwd=approval.folder,
        job=approval.job and approval.job.id,
    )


def approval_closing(approval: Approval) -> ReceiptEntry:
    return ReceiptEntry.closing(approval.id, outcome="completed", result=approval.reason)


def order_opening(order: Order, actor: str, flags: Sequence[str]) -> ReceiptEntry:
    return ReceiptEntry.opening(
        order.id,
        actor=actor,
        capability="order",
        asked=excerpt(order.request),
        rung="propose",
        evidence=[f"flags in force: {', '.join(flags) or 'none'}"],
        decision="propose" if order.dry_run else "run",
        reason="a dry run: writes are only previewed" if order.dry_run else "WRITE is on, and writes wait at the gate",
        dry_run=order.dry_run,
        cwd=order.cwd,
        key=order.key,
        notify=order.notify,
        plan=order.model_dump(mode="json", include={"tasks"}),
        time_limit_s=order.time_limit_s,
        max_calls=order.max_calls,
        **order.model_dump(mode="json", include={"event"}, exclude_none=True),
    )


def order_closing(order: Order, actions: Sequence[Action]) -> ReceiptEntry:
    return ReceiptEntry.closing(
        order.id,
        outcome=order.state,
        rung="act" if any(action.state in ("done", "failed", "unknown") for action in actions) else "propose",
        result=excerpt(order.reason),
        answer=excerpt(order.answer),
        session=order.session,
        actions=[action.id for action in actions],
        model_calls=order.model_calls,
        spent_s=round(order.spent_s, 1),
        declined=order.declined,
        deliveries=[delivery.model_dump() for delivery in order.deliveries],
    )


def _covered(action: Action) -> str:
    return f"approved with its task by {action.decided_by}, in receipt {action.task}"


def _touches_credentials(action: Action) -> bool:
    return any(credential_refusal(target.real) for target in action.preview.targets)


def _without_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, name) for item in value]
    if isinstance(value, str):
        is_named_like_a_secret = MASK in redact(f"{name}=x")
        return MASK if is_named_like_a_secret else excerpt(value)
    return value
