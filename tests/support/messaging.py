"""Hermes's messaging gateway, through its API server on loopback."""

import json
import socket
import subprocess
import urllib.request
from contextlib import suppress

from support.waiting import until

KEY = "a-key-for-this-test-only-0123456789"


class MessagingGateway:
    def __init__(self, hermes, flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        server = {"key": KEY, "host": "127.0.0.1", "port": self.port}
        hermes.configure(platforms={"api_server": {"enabled": True, "extra": server}})
        self.process = subprocess.Popen(
            [hermes.executable, "gateway", "run"],
            cwd=hermes.home,
            env=hermes.environment(*flags),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def ask(self, conversation, text, profile=None):
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{f'/p/{profile}' if profile else ''}/v1/chat/completions",
            json.dumps({"messages": [{"role": "user", "content": text}]}).encode(),
            {"Authorization": f"Bearer {KEY}", "X-Hermes-Session-Id": conversation, "Content-Type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]

    def _listens(self):
        assert self.process.poll() is None, "the gateway exited"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def __enter__(self):
        try:
            until(self._listens)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
