"""A routine's steps and answers in the real Hermes's other API modes. Their provider only refuses what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hermes_planner.evals.rig.model import Reply
from support.files import write
from support.jobs import Scheduler, seen_in, shell


class Refusing(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_error(400)

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("mode", "key"),
    [pytest.param("codex_responses", "input", marks=pytest.mark.later), ("anthropic_messages", "messages")],
)
def test_steps_run_a_known_result_is_answered_and_the_provider_sees_no_call(hermes, model, provider, mode, key):
    write(hermes.workspace, {"state": "well"})
    write(hermes.home, {"skills/care/SKILL.md": "---\nname: care\ndescription: Care\n---\nCare.\n"})
    with Scheduler(hermes, model) as cron:
        cron.scripts(check='echo "state: $(cat state)"')
        job = cron.create("Look after the widget.")
        cron.run(job, lambda request: Reply("All is well.") if "state: " in seen_in(request) else shell("./check.sh"))
        cron.repeat_last(11)
        cron.planner("reflect", "--accept", "all")
    url = f"http://127.0.0.1:{provider.server_port}/v1"
    hermes.configure(
        model={"provider": "custom:other", "default": "scripted", "context_length": 128_000},
        custom_providers=[{"name": "other", "base_url": url, "api_key": "none", "api_mode": mode}],
    )
    with Scheduler(hermes, model) as cron:
        cron.run(job, None)
        assert (cron.answer, cron.runs_of("check")) == ("All is well.", 2)
        assert not [request for request in provider.received if key in request]
        write(hermes.workspace, {"state": "on fire"})
        cron.run(job, None)
    request = next(request for request in provider.received if key in request)
    (message,) = request[key]
    assert message["role"] == "user" and "state: on fire" in json.dumps(message)
    assert "planner-step" not in json.dumps(request) and "available_skills" not in json.dumps(request)
    names = {tool["name"] for tool in request["tools"]}
    assert {"terminal", "request_remaining_capabilities"} <= names and "delegate_task" not in names
