import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hermes_planner.evals.rig.model import Reply, ScriptedModel
from hermes_planner.execution.installed.provider import Destination, Post, Prompt
from hermes_planner.execution.model_planner.wire import CallError, ModelCall
from support.files import write
from support.varying import steady
from support.waiting import until

EMPTY_PLAN = '{"tasks": []}'
HELLO = Prompt("Plan.", "hello", None)
# Notes each use of the network, and stops any that would leave the machine.
WITNESS = """
import os, sys
def witness(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        with open(os.environ["SOCKET_LOG"], "a") as log:
            print(event, file=log)
        if "127.0.0.1" not in str(arguments[1] if event in ("socket.connect", "socket.sendto") else arguments[0]):
            raise OSError("not loopback")
sys.addaudithook(witness)
"""


@pytest.fixture
def endpoint():
    """A server on loopback whose `answer(handler)` a test writes byte by byte."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            with suppress(ConnectionError):
                server.answer(self)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.origin = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def answering(head, body=""):
    return lambda handler: handler.wfile.write(f"HTTP/1.0 {head}\r\n\r\n{body}".encode())


@pytest.fixture
def ask_hermes(hermes, cli, tmp_path):
    """Gives the result of `plan --model` in the scratch Hermes, and how often it connected."""
    write(tmp_path / "site", {"sitecustomize.py": WITNESS})
    log = tmp_path / "sockets"
    hermes.extra_environment |= {"PYTHONPATH": str(tmp_path / "site"), "SOCKET_LOG": str(log)}

    def run(*options):
        log.write_text("")
        environment = hermes.environment("SHADOW", "EGRESS")
        return cli("plan", "--model", "--json", *options, "hello", env=environment), log.read_text().split()

    return run


def test_a_redirect_is_not_followed(operator, endpoint):
    endpoint.answer = answering(f"307 Moved\r\nLocation: {operator.model.url}/chat/completions")
    operator.configure(endpoint=endpoint.origin)
    assert (operator.plan()["model"]["outcome"], len(endpoint.heard), operator.model.received) == ("redirect", 1, [])


def test_proxy_variables_are_ignored(operator, endpoint, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, "" if name == "no_proxy" else endpoint.origin)
    assert (operator.plan()["model"]["used"], endpoint.heard) == (True, [])


def test_a_reply_that_drips_meets_the_one_deadline(operator, endpoint):
    def drips(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        until(lambda: handler.wfile.write(b" ") and False)  # Ends when the caller hangs up.

    endpoint.answer = drips
    operator.configure("deadline_s = 0.5", endpoint.origin)
    plan = operator.plan()
    assert (plan["tasks"], operator.fates()) == (operator.rule_tasks(), [("send", "timeout")])


def test_nothing_is_sent_once_the_deadline_has_passed(model):
    late = threading.Event()
    destination = Destination(
        model.url.removesuffix("/v1"), "m", "", lambda _: late.wait() and Post(model.url, {}, b"")
    )
    call = ModelCall(destination, HELLO, deadline_s=0.01)
    with pytest.raises(CallError, match="no answer"):
        call.answer()
    late.set()
    until(lambda: all(thread.name != "planner-model" for thread in threading.enumerate()))
    assert (model.received, call.sent) == ([], False)


def test_an_address_that_was_not_announced_gets_nothing(model, endpoint):
    call = ModelCall(Destination(endpoint.origin, "m", "", lambda _: Post(model.url, {}, b"")), HELLO, deadline_s=30)
    with pytest.raises(CallError, match="not announced"):
        call.answer()
    assert (model.received, endpoint.heard) == ([], [])


def test_an_endpoint_that_is_down_gives_the_rule_plan(operator):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        operator.configure(endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert operator.plan()["tasks"] == operator.rule_tasks()
    assert (operator.fates(), operator.receipts()[0]["sent"]) == ([("send", "unreachable")], False)


def test_a_named_endpoint_gets_its_own_key_once_and_no_output_shows_it(operator, endpoint, monkeypatch, snapshot):
    monkeypatch.setenv("PLANNER_KEY", "plainlookingkey")
    endpoint.answer = answering("429 Busy", "slow down, plainlookingkey")
    operator.configure('key_env = "PLANNER_KEY"', f"{endpoint.origin}/v1/?api-version=1")
    run = operator.run("--model", "--yes", "--json")
    ((path, headers, _),) = endpoint.heard
    assert (path, headers["Authorization"]) == ("/v1/chat/completions?api-version=1", "Bearer plainlookingkey")
    assert steady(run.err) == snapshot
    assert "plainlookingkey" not in run.out + run.err + json.dumps(operator.receipts())


def test_hermess_provider_is_announced_and_no_socket_opens_before_consent(hermes, model, ask_hermes):
    # With no model named, Hermes's own resolver would ask the endpoint for one.
    hermes.configure(model={"provider": "custom", "base_url": model.url})
    hermes.configure_planner('[model]\nname = "scripted"\n')
    model.script = lambda request: Reply(EMPTY_PLAN)
    refused, sockets = ask_hermes()
    assert (refused.returncode, sockets) == (1, [])
    assert model.url.removesuffix("/v1") in refused.stderr
    allowed, sockets = ask_hermes("--yes")
    assert json.loads(allowed.stdout)["model"]["used"] and "socket.connect" in sockets


def test_when_hermess_provider_fails_its_fallback_hears_nothing(hermes, model, snapshot):
    model.script = lambda request: Reply("out of credit", status=402)
    with ScriptedModel() as other:
        hermes.configure(fallback_providers=[{"provider": "custom", "model": "other", "base_url": other.url}])
        result = hermes.run("planner", "plan", "--model", "--yes", "hello", flags=("SHADOW", "EGRESS"))
    assert (result.returncode, len(model.received), other.received) == (0, 1, [])
    assert steady(result.stderr) == snapshot
    assert [receipt["outcome"] for receipt in hermes.receipts()] == ["http_error"]


def test_a_provider_that_hermes_names_is_asked_in_its_own_dialect_with_hermess_key(hermes, endpoint, ask_hermes):
    provider = {"name": "Team Relay", "base_url": f"{endpoint.origin}/anthropic", "key_env": "RELAY_KEY"}
    hermes.configure(model={"provider": "custom:team-relay", "default": "${MODEL}"}, custom_providers=[provider])
    write(hermes.home, {".env": 'RELAY_KEY=from-hermes\r\nMODEL="big"  # for now\r\n'})
    endpoint.answer = answering("200 OK", json.dumps({"content": [{"type": "text", "text": EMPTY_PLAN}]}))
    result, _ = ask_hermes("--yes")
    assert json.loads(result.stdout)["model"]["used"], result.stderr
    ((path, headers, body),) = endpoint.heard
    assert (path, headers["x-api-key"], json.loads(body)["model"]) == ("/anthropic/v1/messages", "from-hermes", "big")


# Hermes tells these hosts by a part of the address, so a path on loopback passes for one.
def test_a_host_that_imitates_anthropic_gets_the_models_own_name_and_the_key_in_both_forms(
    hermes, endpoint, ask_hermes
):
    address = f"{endpoint.origin}/azure.com/anthropic"
    hermes.configure(model={"provider": "anthropic", "default": "anthropic/claude-sonnet-4.6", "base_url": address})
    write(hermes.home, {".env": "ANTHROPIC_API_KEY=from-hermes\n"})
    endpoint.answer = answering("200 OK", json.dumps({"content": [{"type": "text", "text": EMPTY_PLAN}]}))
    ask_hermes("--yes")
    ((_, headers, body),) = endpoint.heard
    assert (headers["Authorization"], headers["x-api-key"]) == ("Bearer from-hermes", "from-hermes")
    assert json.loads(body)["model"] == "claude-sonnet-4-6"


def test_a_sign_in_that_only_hermess_client_may_use_sends_nothing(hermes, endpoint, ask_hermes):
    provider = {"name": "own", "base_url": f"{endpoint.origin}/anthropic.com/anthropic", "api_key": "sk-ant-oat01-x"}
    hermes.configure(model={"provider": "own", "default": "big"}, custom_providers=[provider])
    endpoint.answer = answering("401 No")
    result, _ = ask_hermes("--yes")
    assert (json.loads(result.stdout)["model"]["outcome"], endpoint.heard) == ("credentials", [])


@pytest.mark.parametrize(("provider", "why"), [("auto", "does not say where"), ("aws", "cannot be asked directly")])
def test_a_provider_that_only_hermes_can_find_or_talk_to_is_not_asked(hermes, ask_hermes, provider, why):
    hermes.configure(model={"provider": provider, "default": "big"})
    result, sockets = ask_hermes()
    assert (result.returncode, sockets) == (2, [])
    assert why in result.stderr


def chat(finish, **message):
    return {"choices": [{"message": {"role": "assistant", "content": None, **message}, "finish_reason": finish}]}


def responses(*parts, **more):
    return {"output": [{"type": "reasoning"}, {"type": "message", "content": parts}], "error": None, **more}


@pytest.mark.parametrize(
    ("body", "outcome", "words"),
    [
        (chat("length"), "truncated", "cut off"),
        (chat("length", content='{"tasks": [{"id"'), "truncated", "cut off"),
        ({"content": [], "stop_reason": "max_tokens"}, "truncated", "cut off"),
        (responses(status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "truncated", "cut off"),
        (chat("stop", refusal="Not that."), "declined", "refused to answer: Not that."),
        (chat("content_filter"), "declined", "content_filter"),
        ({"content": [], "stop_reason": "refusal"}, "declined", "refused"),
        (responses({"type": "refusal", "refusal": "Not that."}), "declined", "Not that."),
        (chat("stop"), "bad_reply", "empty"),
        ({"error": {"message": "overloaded"}}, "http_error", "overloaded"),
        ({"hello": "world"}, "bad_reply", "address"),
    ],
)
def test_a_reply_without_a_plan_is_reported_by_its_cause(operator, endpoint, body, outcome, words):
    endpoint.answer = answering("200 OK", json.dumps(body))
    operator.configure(endpoint=endpoint.origin)
    problem = operator.plan()["model"]["problem"]
    assert operator.fates() == [("send", outcome)]
    assert words in problem and ("address" in problem) == (words == "address")


@pytest.mark.hermes
def test_a_named_endpoint_gets_the_token_parameter_that_its_model_takes(operator):
    write(operator.folder, {"config.toml": f'[model]\nendpoint = "{operator.model.url}"\nname = "openai/gpt-5-mini"'})
    operator.plan()
    assert [key for key in operator.model.requests[0] if "tokens" in key] == ["max_completion_tokens"]


def test_the_request_has_the_settings_and_headers_of_hermess_own(hermes, endpoint, ask_hermes):
    provider = {"name": "relay", "base_url": f"{endpoint.origin}/v1", "api_key": "from-hermes"}
    provider |= {"extra_headers": {"X-Team": "ops"}, "extra_body": {"seed": 3}, "api_mode": "chat_completions"}
    model = {"provider": "relay", "default": "o3-mini", "max_tokens": 900, "default_headers": {"User-Agent": "ours"}}
    hermes.configure(model=model, custom_providers=[provider])
    endpoint.answer = answering("400 No")
    ask_hermes("--yes")
    hermes.run("-z", "hello")

    def settings(path, headers, body):
        # Later releases send a reasoning effort, and no limit on the reply.
        content = ("messages", "tools", "stream", "stream_options", "response_format", "reasoning_effort")
        content += ("max_completion_tokens",)
        sent = {key: value for key, value in json.loads(body).items() if key not in content}
        return path, sent, [headers[name] for name in ("Authorization", "User-Agent", "X-Team")]

    ours, own, *_ = (settings(*heard) for heard in endpoint.heard if "/chat/completions" in heard[0])
    assert ours == own
    assert (json.loads(endpoint.heard[0][2])["max_completion_tokens"], ours[2]) == (
        900,
        ["Bearer from-hermes", "ours", "ops"],
    )


def test_a_provider_of_the_responses_api_is_asked_through_it(hermes, endpoint, ask_hermes):
    provider = {"name": "relay", "base_url": f"{endpoint.origin}/v1", "api_key": "k", "api_mode": "codex_responses"}
    hermes.configure(model={"provider": "relay", "default": "gpt-5"}, custom_providers=[provider])
    endpoint.answer = answering("200 OK", json.dumps(responses({"type": "output_text", "text": EMPTY_PLAN})))
    result, sockets = ask_hermes("--yes")
    assert json.loads(result.stdout)["model"]["used"], result.stderr
    ((path, _, body),) = endpoint.heard
    assert (path, json.loads(body)["store"], sockets.count("socket.connect")) == ("/v1/responses", False, 1)
