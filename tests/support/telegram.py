"""Hermes's messaging gateway, talking to a stand-in for Telegram's Bot API on loopback."""

import json
import re
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from support.waiting import until

USER = {"id": 42, "is_bot": False, "first_name": "Operator"}
COLLEAGUE = {"id": 43, "is_bot": False, "first_name": "Colleague"}
STRANGER = {"id": 99, "is_bot": False, "first_name": "Stranger"}
BOT = {"id": 7, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
CHAT = {"id": 42, "type": "private"}


def forwarded(text):
    return {"text": text, "forward_origin": {"type": "hidden_user", "date": 1, "sender_user_name": "Somebody"}}


class Telegram(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, hermes, flags, allowed="42"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hermes, self.flags, self.updates, self.sent = hermes, flags, [], []
        self.toasts, self.has_buttons, self.allowed = [], True, allowed
        self.polls = 0

    def send(self, *messages):
        """They arrive together, as a comment and what it forwards do."""
        first = len(self.updates) + 1
        common = {"date": int(time.time()), "chat": CHAT, "from": USER}
        parts = ({"text": message} if isinstance(message, str) else message for message in messages)
        self.updates += [
            {"update_id": number, "message": {"message_id": number, **common, **part}}
            for number, part in enumerate(parts, first)
        ]

    def prompts(self):
        """The messages that came with buttons."""
        return [sent for sent in self.sent if "inline_keyboard" in sent.get("reply_markup", "")]

    def press(self, prompt, choice, user=USER):
        """Gives what the person is told."""
        number = json.loads(prompt["reply_markup"])["inline_keyboard"][0][0]["callback_data"].rpartition(":")[2]
        message = {"message_id": 1001 + self.sent.index(prompt), "date": 1, "chat": CHAT, "from": BOT, "text": "sent"}
        query = {"id": "1", "from": user, "chat_instance": "1", "message": message, "data": f"ea:{choice}:{number}"}
        before = len(self.toasts)
        self.updates.append({"update_id": len(self.updates) + 1, "callback_query": query})
        return until(lambda: self.toasts[before:])[0]

    def ask(self, *messages, answer="Done"):
        def answers():
            assert self.process.poll() is None, "the gateway exited"
            return sum(answer in sent.get("text", "") for sent in self.sent)

        before = answers()
        self.send(*messages)
        until(lambda: answers() > before)

    def reply_to(self, message):
        """The next message that the bot sends, without Telegram's escapes."""
        # Hermes takes a message for an interruption until it has tidied up after its last reply.
        idle = self.polls + 5
        until(lambda: self.polls > idle)
        before = len(self.sent)
        self.send(message)
        return re.sub(r"\\(.)", r"\1", until(lambda: self.sent[before:])[0]["text"])

    def answer(self, method, fields):
        if method == "getUpdates":
            time.sleep(0.05)
            self.polls += 1
            return self.updates[max(int(fields.get("offset", 0)) - 1, 0) :]
        if method == "answerCallbackQuery":
            self.toasts.append(fields.get("text", ""))
        if method.startswith(("sendMessage", "sendRich", "edit")):
            self.sent.append(fields)
            return {"message_id": 1000 + len(self.sent), "date": 1, "chat": CHAT, "from": BOT, "text": "sent"}
        webhook = {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
        return {"getMe": BOT, "getWebhookInfo": webhook}.get(method, True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        address = {"base_url": f"http://127.0.0.1:{self.server_port}/bot"}
        # Hermes looks fallback addresses up outside unless it is given one. This one is reserved for examples, and
        # the variable below keeps it from being used.
        address["fallback_ips"] = ["233.252.0.1"]
        self.hermes.configure(
            platforms={"telegram": {"enabled": True, "extra": address}}, terminal={"cwd": str(self.hermes.workspace)}
        )
        bot = {"TELEGRAM_BOT_TOKEN": "7:test", "TELEGRAM_ALLOWED_USERS": self.allowed, "TELEGRAM_HOME_CHANNEL": "42"}
        self.process = subprocess.Popen(
            [self.hermes.executable, "gateway", "run"],
            cwd=self.hermes.home,
            env=self.hermes.environment(*self.flags) | bot | {"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
            self.shutdown()
            self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fields = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        if "inline_keyboard" in fields.get("reply_markup", "") and not self.server.has_buttons:
            status, reply = 400, {"ok": False, "error_code": 400, "description": "Bad Request: no buttons"}
        else:
            status, reply = 200, {"ok": True, "result": self.server.answer(self.path.rpartition("/")[2], fields)}
        body = json.dumps(reply).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
