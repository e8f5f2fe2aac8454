"""Hermes's TUI gateway, over its JSON-RPC."""

import itertools
import json
import subprocess
import sys
import threading

from support.waiting import until


class TuiGateway:
    def __init__(self, hermes, flags=()):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tui_gateway.entry"],
            cwd=hermes.user_home,
            env=hermes.environment(*flags),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        )
        self._messages = []
        self._ids = itertools.count(1)
        threading.Thread(
            target=lambda: self._messages.extend(map(json.loads, self.process.stdout)), daemon=True
        ).start()

    def call(self, method, **params):
        number = next(self._ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = until(lambda: [message for message in self._messages if message.get("id") == number])[0]
        assert "result" in reply, reply
        return reply["result"]

    def open_session(self, cwd):
        return self.call("session.create", cwd=str(cwd))["session_id"]

    def answers(self, session):
        events = [message["params"] for message in self._messages if message.get("method") == "event"]
        return [e["payload"]["text"] for e in events if e["type"] == "message.complete" and e["session_id"] == session]

    def prompts(self):
        """Hermes's requests for approval, as 0.19.0 sends them."""
        events = [message["params"] for message in self._messages if message.get("method") == "event"]
        return [event["payload"] for event in events if event["type"] == "approval.request"]

    def ask(self, session, text):
        before = len(self.answers(session))
        self.call("prompt.submit", session_id=session, text=text)
        return until(lambda: self.answers(session)[before:])[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
