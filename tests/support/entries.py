"""Receipts' entries, written directly and with any age."""

from hermes_planner.execution.receipts.entry import ReceiptEntry, ago

DAY = 86_400


def opening(name, days=0, decision="shadow", capability="turn"):
    fields = {
        "actor": "planner",
        "capability": capability,
        "rung": "shadow",
        "evidence": [],
        "reason": "",
        "dry_run": True,
    }
    return ReceiptEntry.opening(name, asked=f"request {name}", decision=decision, time=ago(days * DAY), **fields)


def ending(name, days=0):
    return ReceiptEntry.closing(name, outcome="completed", closed=ago(days * DAY))


def whole(name, days=0, **options):
    return [opening(name, days, **options), ending(name, days)]
