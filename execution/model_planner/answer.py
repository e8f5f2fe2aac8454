"""The model's text in a provider's answer, or the reason why there is none."""

import json
from typing import Any, Literal, NamedTuple

from ...planner.errors import PlannerError

Cause = Literal[
    "timeout", "credentials", "moved", "unreachable", "redirect", "http_error", "truncated", "declined", "bad_reply"
]

# The reasons to stop that OpenAI's two APIs, Anthropic's and Google's give.
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "incomplete"}
_DECLINED = {"content_filter", "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii"}


class CallError(PlannerError):
    """Only the cause goes into a receipt: the message may quote the other side."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class _Message(NamedTuple):
    text: str
    stop: str | None
    refusal: str | None = None


def text_of(raw: bytes) -> str:
    """Raises `CallError`."""
    try:
        body = json.loads(raw)
        if error := body.get("error"):  # Some gateways send one with status 200.
            raise CallError("http_error", f"the provider reports an error: {error}")
        message = _message(body)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CallError("bad_reply", "the reply is not a model's message; check the endpoint's address") from error
    stop = str(message.stop).lower()
    if message.refusal or stop in _DECLINED:
        raise CallError("declined", f"the model refused to answer: {message.refusal or stop}")
    if stop in _CUT_OFF:
        raise CallError("truncated", "the reply was cut off at the model's token limit; ask less, or another model")
    if not message.text.strip():
        raise CallError("bad_reply", "the model's reply is empty")
    return message.text


def _message(body: dict[str, Any]) -> _Message:
    if "choices" in body:
        choice = body["choices"][0]
        said = choice["message"]
        return _Message(_joined(said.get("content")), choice.get("finish_reason"), said.get("refusal"))
    if "output" in body:
        parts = [part for item in body["output"] or () if item["type"] == "message" for part in item["content"]]
        stop = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
        return _Message(_joined(parts), stop, _joined(parts, "refusal"))
    if "candidates" in body:
        best = body["candidates"][0]
        parts = [part for part in best.get("content", {}).get("parts", ()) if not part.get("thought")]
        return _Message(_joined(parts), best.get("finishReason"))
    if "promptFeedback" in body:
        return _Message("", None, body["promptFeedback"]["blockReason"])
    return _Message(_joined(body["content"]), body.get("stop_reason"))


def _joined(content: Any, key: str = "text") -> str:
    return content if isinstance(content, str) else "".join(part.get(key) or "" for part in content or ())
