"""Fits a held call to each of Hermes's prompts, so that nobody approves what a prompt has cut off."""

from typing import Any, NamedTuple

from ...installed.chat_text import unfenced, with_wide_markdown
from ...write import trusted_commands, workspace
from ...write.entries import printable
from ...write.queue import WriteQueue
from ...write.records import Action

# Without buttons, or when sending them fails, Hermes shows this much of the command. No platform shows less.
CHAT_COMMAND_CHARS = 200
CHAT_DESCRIPTION_CHARS = 300  # Discord's is the shortest.
MAX_MESSAGES, USUAL_MESSAGE_CHARS = 20, 4_000
# The TUI wraps the command, and shows ten lines of it. It shows all of the description.
TUI_LINES, NARROW_COLUMNS = 10, 32
_ABOVE = "\n(in full above)"
_MASKED = "! Part of it is masked here as a secret. `hermes planner queue` shows it whole."


class PromptText(NamedTuple):
    summary: str
    preview: str
    choices: str
    """What each choice would do."""
    may_hold_credentials: bool = False
    offers_always: bool = False


class Fitted(NamedTuple):
    command: str
    description: str
    before: tuple[str, ...] = ()
    """What must be shown ahead of the prompt."""
    offers_always: bool = False

    @property
    def card(self) -> dict[str, object]:
        return {"command": self.command, "description": self.description, "allow_permanent": self.offers_always}


def for_action(queue: WriteQueue, action: Action) -> PromptText:
    preview, choices = action.preview, ["Once runs this call."]
    if not workspace.obstacle(queue, action):
        choices.append(
            f"Session also lets the rest of this turn edit files and run commands in {action.workspace}, "
            f"with no network. `hermes planner undo {action.id[:8]}` takes that back."
        )
    if offers_always := not trusted_commands.obstacle(queue, action):
        terms = trusted_commands.terms(action.call.job, action.scripts)
        choices.append(f"Always lets this exact command run unasked for 7 days. {terms}")
    summary = preview.summary.partition("\n")[0][:200] + (f"\n! {preview.warning}" if preview.warning else "")
    shown = (f"Planned: {'; '.join(action.plan)}\n" if action.plan else "") + preview.text
    return PromptText(summary, shown, " ".join(choices), preview.may_hold_credentials, offers_always)


def for_the_terminal(text: PromptText) -> Fitted:
    choices = printable(text.choices)
    return Fitted(_masked(text.summary), choices, (f"\n{_whole(text)}\n\n{choices}\n",), text.offers_always)


def for_the_tui(text: PromptText) -> Fitted:
    whole, choices = _whole(text), printable(text.choices)
    lines = sum(len(line.expandtabs()) // NARROW_COLUMNS + 1 for line in whole.split("\n"))
    return Fitted(whole, choices if lines <= TUI_LINES else f"{whole}\n\n{choices}", (), text.offers_always)


def for_a_chat(text: PromptText, adapter: Any) -> Fitted | None:
    """The messages for a chat, or None if it cannot be shown there and must be decided in the queue."""
    if text.may_hold_credentials:  # It would go to the messenger's servers.
        return None
    whole, choices = unfenced(_whole(text)), printable(text.choices)
    if not getattr(adapter, "supports_code_blocks", False):
        whole = with_wide_markdown(whole)
    if len(whole) <= CHAT_COMMAND_CHARS and len(choices) <= CHAT_DESCRIPTION_CHARS:
        return Fitted(whole, choices, (), text.offers_always)
    # Some adapters cut a long message, and count its characters after they have escaped them.
    parts = _parts(
        whole, min(getattr(adapter, "MAX_MESSAGE_LENGTH", 0) or USUAL_MESSAGE_CHARS, USUAL_MESSAGE_CHARS) // 2
    )
    if len(parts) > MAX_MESSAGES:
        return None
    before = [f"```\n{part}\n```" for part in parts]
    if len(choices) > CHAT_DESCRIPTION_CHARS:
        before, choices = [*before, choices], "What each choice does is said above."
    first_line = whole.partition("\n")[0][: CHAT_COMMAND_CHARS - len(_ABOVE)]
    return Fitted(first_line + _ABOVE, choices, tuple(before), text.offers_always)


def _whole(text: PromptText) -> str:
    plain = f"{text.summary}\n\n{text.preview}"
    masked = _masked(plain)
    return masked if masked == printable(plain) else f"{masked}\n{_MASKED}"


def _parts(text: str, size: int) -> list[str]:
    parts = [""]
    for line in text.split("\n"):
        for piece in (line[start : start + size] for start in range(0, len(line) or 1, size)):
            if len(parts[-1]) + len(piece) > size:
                parts.append("")
            parts[-1] += f"{piece}\n"
    return [part.removesuffix("\n") for part in parts]


def _masked(text: str) -> str:
    from agent.redact import redact_sensitive_text

    return printable(redact_sensitive_text(text, force=True))
