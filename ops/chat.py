"""`/planner` in a chat. It knows neither its session nor its sender, so it shows no request and no path."""

import os
from pathlib import Path

from ..execution.hermes.host import current_home
from .state import gather


def answer(arguments: str) -> str:
    if arguments.strip().lower() not in ("", "status"):
        return "/planner shows the status and totals. For plans and receipts, run `hermes planner` in a terminal."
    state = gather(Path(current_home()), os.getcwd())
    totals = ", ".join(f"{count} {name}" for name, count in state["recent_turns"].items())
    lines = [f"Planner flags: {', '.join(state['shell_flags']) or 'none, so it is off'}"]
    if "confinement" in state:
        lines.append(f"Confinement: {'available' if state['confinement']['confined'] else 'unavailable'}")
    lines.append(f"Recent turns: {totals or 'none'}")
    if state["problems"]:
        lines.append(f"Problems: {len(state['problems'])}. Run `hermes planner status` in a terminal.")
    return "\n".join(lines)
