"""One POST under one deadline. `http.client` follows no redirect, reads no proxy variable and never tries again."""

import json
import queue
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Literal
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.redaction import MASK, redact
from .destination import Destination, Endpoint, origin_of
from .question import INSTRUCTIONS, reply_schema

MAX_REPLY_BYTES = 256 << 10
MAX_REPLY_TOKENS = 2_048

Cause = Literal["timeout", "credentials", "moved", "unreachable", "redirect", "http_error", "bad_reply"]


class CallError(PlannerError):
    """Only the cause goes into a receipt: the message may quote the other side."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def payload(destination: Destination, question: str, json_schema: bool, anthropic: bool = False) -> bytes:
    """The chat form is the longer, so a limit that holds for it holds for both."""
    asked = {"role": "user", "content": question}
    body: dict[str, Any] = {"model": destination.model}
    if anthropic:
        body |= {"system": INSTRUCTIONS, "messages": [asked], "max_tokens": MAX_REPLY_TOKENS}
    else:
        # OpenAI's own reasoning models reject the older name, and some other endpoints the newer.
        is_openai = destination.origin.endswith((".openai.com", ".openai.azure.com"))
        body["max_completion_tokens" if is_openai else "max_tokens"] = MAX_REPLY_TOKENS
        body["messages"] = [{"role": "system", "content": INSTRUCTIONS}, asked]
        if json_schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "plan", "schema": reply_schema()}}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


class ModelCall:
    def __init__(self, destination: Destination, question: str, json_schema: bool, deadline_s: float) -> None:
        self._destination, self._question, self._json_schema = destination, question, json_schema
        self._deadline_s = deadline_s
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
        endpoint = self._endpoint()
        try:
            status, raw = self._post(endpoint)
        except (OSError, HTTPException, UnicodeError) as error:
            raise CallError("unreachable", f"the connection failed: {str(error)[:200]}") from error
        if 300 <= status < 400:
            raise CallError("redirect", f"it redirects (HTTP {status}), and the text goes only where it was announced")
        if status != 200:
            said = raw.decode(errors="replace")
            raise CallError("http_error", f"HTTP {status}: {redact(said.replace(endpoint.key or MASK, MASK))[:200]}")
        if len(raw) > MAX_REPLY_BYTES:
            raise CallError("bad_reply", f"the reply is longer than {MAX_REPLY_BYTES >> 10} KiB")
        return _reply_text(raw, endpoint.anthropic)

    def _endpoint(self) -> Endpoint:
        try:
            endpoint = self._destination.endpoint()
        except Exception as error:
            raise CallError("credentials", f"no access to the provider: {redact(str(error))[:300]}") from error
        if (origin := origin_of(endpoint.url)) != self._destination.origin:
            remedy = "put that address in Hermes's model.base_url, or set [model] endpoint"
            raise CallError("moved", f"Hermes would use {origin}, which was not announced; {remedy}")
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            raise CallError("credentials", "the key holds a character that no key has; copy it again")
        return endpoint

    def _post(self, endpoint: Endpoint) -> tuple[int, bytes]:
        url = urlsplit(endpoint.url)
        base = url.path.rstrip("/").removesuffix("/chat/completions")
        headers = {**endpoint.headers, "Content-Type": "application/json", "User-Agent": "hermes-planner"}
        if endpoint.key:
            headers |= {"Authorization": f"Bearer {endpoint.key}"} if endpoint.bearer else {"x-api-key": endpoint.key}
        if endpoint.anthropic:
            path = f"{base.removesuffix('/v1')}/v1/messages"
            headers["anthropic-version"] = "2023-06-01"
        else:
            path = f"{base}/chat/completions"
        body = payload(self._destination, self._question, self._json_schema, endpoint.anthropic)
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        with closing(kind(url.netloc, timeout=self._deadline_s + 1)) as connection:
            connection.connect()
            with self._lock:
                if self._given_up:
                    raise TimeoutError
                self._socket = connection.sock
            connection.request("POST", f"{path}?{url.query}" if url.query else path, body, headers)
            with connection.getresponse() as response:
                return response.status, response.read(MAX_REPLY_BYTES + 1)


def _reply_text(raw: bytes, anthropic: bool) -> str:
    try:
        body = json.loads(raw)
        content = body["content"] if anthropic else body["choices"][0]["message"]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CallError("bad_reply", "the reply is not a model's message; check the endpoint's address") from error
