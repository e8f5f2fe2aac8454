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
        # 0.19.0 knows no such call, and asks by events.
        self._send(id=0, method="client.capabilities", params={"server_requests": True})

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def call(self, method, **params):
        number = next(self._ids)
        self._send(id=number, method=method, params=params)
        reply = until(lambda: [message for message in self._messages if message.get("id") == number])[0]
        assert "result" in reply, reply
        return reply["result"]

    def open_session(self, cwd):
        return self.call("session.create", cwd=str(cwd))["session_id"]

    def answers(self, session):
        events = [message["params"] for message in self._messages if message.get("method") == "event"]
        return [e["payload"]["text"] for e in events if e["type"] == "message.complete" and e["session_id"] == session]

    def _requests(self):
        """Each request for approval, and the id of its reply where Hermes waits for one."""
        for message in self._messages:
            if message.get("method") == "approval":
                yield message["params"], message["id"]
            elif message.get("method") == "event" and message["params"]["type"] == "approval.request":
                yield message["params"]["payload"], None

    def prompts(self):
        return [prompt for prompt, _ in self._requests()]

    def choose(self, session, choice):
        """At the latest prompt."""
        if id := list(self._requests())[-1][1]:
            self._send(id=id, result={"choice": choice})
        else:
            self.call("approval.respond", session_id=session, choice=choice)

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
