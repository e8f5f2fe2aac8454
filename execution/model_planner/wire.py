"""One POST under one deadline. `http.client` follows no redirect, reads no proxy variable and never tries again."""

import queue
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from ...policy.secrets.redaction import MASK, redact
from ..installed.destination import Destination, Post, Prompt, origin_of
from .answer import CallError, text_of

MAX_REPLY_BYTES = 256 << 10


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
            return text_of(raw)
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
        connection = (
            HTTPSConnection(url.netloc, timeout=timeout)
            if url.scheme == "https"
            else HTTPConnection(url.netloc, timeout=timeout)
        )
        with closing(connection):
            connection.connect()
            with self._lock:
                if self._given_up:
                    raise TimeoutError
                self._socket = connection.sock
            connection.request("POST", f"{url.path}?{url.query}" if url.query else url.path, post.body, post.headers)
            with connection.getresponse() as response:
                return response.status, response.read(MAX_REPLY_BYTES + 1)


def _shown(said: str, post: Post) -> str:
    """The other side's words, which may echo the key."""
    return redact(said.replace(post.key or MASK, MASK))
