"""A scripted model behind an OpenAI-compatible endpoint on loopback."""

import json
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Body = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[tuple[str, Body], ...] = ()
    """Tool calls, each a name and its arguments."""
    status: int = 200


Script = Callable[[Body], Reply]


def reads_unless_given(path: str, answer: str) -> Script:
    """A model that says `answer` once it has seen it, and otherwise reads `path`."""

    def script(request: Body) -> Reply:
        if answer in json.dumps(request["messages"], ensure_ascii=False):
            return Reply(f"It is {answer}.")
        if request["messages"][-1]["role"] == "tool":
            return Reply("I could not find it.")
        return Reply(calls=(("read_file", {"path": path}),))

    return script


class ScriptedModel(ThreadingHTTPServer):
    """A model on loopback, which serves while used as a context manager. `script` may be replaced at any time."""

    def __init__(self, script: Script = lambda request: Reply("Done.")) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.received: list[bytes] = []

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def requests(self) -> list[Body]:
        return [json.loads(raw) for raw in self.received]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send(404, "application/json", "{}")

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            self._send(404, "application/json", "{}")
            return
        self.server.received.append(raw)
        request = json.loads(raw)
        reply = self.server.script(request)
        if reply.status != 200:
            self._send(reply.status, "application/json", json.dumps({"error": {"message": reply.text}}))
        elif request.get("stream"):
            chunk = json.dumps(_completion(reply, raw, "chat.completion.chunk", "delta"))
            self._send(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        else:
            self._send(200, "application/json", json.dumps(_completion(reply, raw, "chat.completion", "message")))

    def _send(self, status: int, kind: str, body: str) -> None:
        with suppress(ConnectionError):  # An interrupted Hermes hangs up.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _completion(reply: Reply, request: bytes, kind: str, field: str) -> Body:
    message: Body = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": index,
                # The same conversation gets the same ids, so that two runs can be compared byte for byte.
                "id": f"call_{len(json.loads(request)['messages'])}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(reply.calls)
        ]
    prompt, completion = len(request) // 4, len(json.dumps(message)) // 4
    return {
        "id": uuid.uuid4().hex,
        "object": kind,
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, field: message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion},
    }
