"""Makes one POST under one deadline. `http.client` follows no redirect, reads no proxy variable and never retries."""

import json
import queue
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.secrets.redaction import MASK, redact
from ..installed.provider import Destination, Post, Prompt, origin_of

MAX_REPLY_BYTES = 256 << 10
Cause = Literal[
    "timeout", "credentials", "moved", "unreachable", "redirect", "http_error", "truncated", "declined", "bad_reply"
]

# The reasons to stop that OpenAI's two APIs and Anthropic's give, and Google's imitation of OpenAI's.
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "incomplete"}
_DECLINED = {"content_filter", "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii"}


class ModelCall:
    def __init__(self, destination: Destination, prompt: Prompt, deadline_s: float) -> None:
        self._destination, self._prompt, self._deadline_s = destination, prompt, deadline_s
        self._lock = threading.Lock()
        self._given_up = False
        self._socket: socket.socket | None = None

    @property
    def sent(self) -> bool:
        """Whether any of the text may have left. Once `answer` is over, this is final."""
        return self._socket is not None

    def answer(self) -> str:
        """The model's text. A socket's timeout restarts with each byte and spares DNS, so a thread does the work."""
        results: queue.SimpleQueue[str | BaseException] = queue.SimpleQueue()

        def work() -> None:
            try:
                results.put(self._exchange())
            except BaseException as error:
                results.put(error)

        threading.Thread(target=work, name="planner-model", daemon=True).start()
        try:
            result = results.get(timeout=self._deadline_s)
        except queue.Empty:
            raise CallError("timeout", f"no answer within {self._deadline_s:g} s") from None
        finally:
            self._hang_up()
        if isinstance(result, BaseException):
            raise result
        return result

    def _hang_up(self) -> None:
        with self._lock, suppress(OSError):
            self._given_up = True
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def _exchange(self) -> str:
        post = self._build()
        try:
            status, raw = self._send(post)
        except (OSError, HTTPException, UnicodeError) as error:
            raise CallError("unreachable", f"the connection failed: {str(error)[:200]}") from error
        if 300 <= status < 400:
            raise CallError("redirect", f"it redirects (HTTP {status}), and the text goes only where it was announced")
        if status != 200:
            raise CallError("http_error", f"HTTP {status}: {_shown(raw.decode(errors='replace'), post)[:200]}")
        if len(raw) > MAX_REPLY_BYTES:
            raise CallError("bad_reply", f"the reply is longer than {MAX_REPLY_BYTES >> 10} KiB")
        try:
            return _text_of(raw)
        except CallError as error:
            raise CallError(error.cause, _shown(str(error), post)[:300]) from None

    def _build(self) -> Post:
        try:
            post = self._destination.build(self._prompt)
        except Exception as error:
            raise CallError("credentials", f"no access to the provider: {redact(str(error))[:300]}") from error
        if (origin := origin_of(post.url)) != self._destination.origin:
            remedy = "put that address in Hermes's model.base_url, or set [model] endpoint"
            raise CallError("moved", f"Hermes would use {origin}, which was not announced; {remedy}")
        return post

    def _send(self, post: Post) -> tuple[int, bytes]:
        url, timeout = urlsplit(post.url), self._deadline_s + 1
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        with closing(connect(url.netloc, timeout=timeout)) as connection:
            connection.connect()
            with self._lock:
                if self._given_up:
                    raise TimeoutError
                self._socket = connection.sock
            connection.request("POST", f"{url.path}?{url.query}" if url.query else url.path, post.body, post.headers)
            with connection.getresponse() as response:
                return response.status, response.read(MAX_REPLY_BYTES + 1)


def _shown(said: str, post: Post) -> str:
    """The other side's words without the key, which they may echo."""
    return redact(said.replace(post.key or MASK, MASK))


class CallError(PlannerError):
    """A call that failed. Only the cause goes into a receipt, since the message may quote the other side."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class _Message(NamedTuple):
    text: str
    stop: str | None
    refusal: str | None = None


def _text_of(raw: bytes) -> str:
    """The model's text in a provider's answer. Raises `CallError`."""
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
    return _Message(_joined(body["content"]), body.get("stop_reason"))


def _joined(content: Any, key: str = "text") -> str:
    return content if isinstance(content, str) else "".join(part.get(key) or "" for part in content or ())
