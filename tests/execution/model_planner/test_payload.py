import json

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.model_planner.question import Pseudonyms
from support.files import write
from support.varying import steady

TOKEN = "ghp_" + "k7" * 18


def test_the_payload_holds_names_but_no_contents_no_secret_and_no_identity(operator, home, monkeypatch):
    monkeypatch.setenv("USER", "wilhelmina")
    write(home, {"memories/USER.md": "Lives in Utrecht", "skills/deploy/SKILL.md": "Push the button"})
    write(operator.workspace, {".env": "A=1", "wilhelmina_cv.md": "Born in 1980"})
    request = (
        f"I am Wilhelmina (w@corp.example, +31 6 1234 5678). Use {TOKEN} and password=opensesame on "
        f"{operator.workspace}/notes.md and {home.parent}/todo.md\n\n--- Attached Context ---\nattached text"
    )
    operator.plan(request=request)
    (sent,) = (raw.decode() for raw in operator.model.received)
    for name in ("./notes.md", "~/todo.md", "other.md", "deploy"):
        assert name in sent
    private = ("ninth", "Utrecht", "the button", "1980", "attached text", ".env", "k7k7", "opensesame", "ilhelmina")
    for text in (*private, "corp.example", "5678", str(operator.workspace.parent), str(home.parent)):
        assert text not in sent
    assert set(operator.model.requests[0]) == {"model", "messages", "max_tokens", "response_format"}


def test_a_masked_name_comes_back_in_the_plan(operator, monkeypatch):
    monkeypatch.setenv("USER", "wilhelmina")
    write(operator.workspace, {"wilhelmina_cv.md": "Born in 1980"})

    def reads_the_cv(request):
        files = json.loads(request["messages"][1]["content"].partition(": ")[2].partition("\n")[0])
        (path,) = (name for name in files if name.endswith("_cv.md"))
        return Reply(json.dumps({"tasks": [{"id": 1, "capability": "read_file", "arguments": {"path": path}}]}))

    operator.model.script = reads_the_cv
    assert "Born in 1980" in operator.plan("--read", request="How old am I?")["briefing"]


def test_ordinary_words_and_longer_paths_are_left_alone():
    text = "the root folder in Canada, react@18.2.0, /srv/app2 and /data/srv/app"
    assert Pseudonyms("/srv/app", "/root", ["root", "ada", ""]).mask(text) == text


def test_the_limit_is_60000_bytes_on_the_wire_and_nothing_is_cut(operator, snapshot):
    operator.plan(request="é")
    fitting = "é" + "x" * (60_000 - len(operator.model.received[0]))
    operator.plan(request=fitting)
    assert len(operator.model.received[1]) == 60_000 and fitting in operator.model.received[1].decode()
    for request in (fitting + "x", "x" * 200_000):
        run = operator.run("--model", "--yes", request=request)
        assert (run.status, len(operator.model.received), operator.fates()[-1]) == (1, 2, ("refuse", "refused"))
        assert steady(run.err) == snapshot


def test_no_receipt_holds_content(operator):
    request = "Tell me of the zeppelin in notes.md"
    operator.plan(request=request)
    operator.run("--model", request=request)
    operator.run("--model", "--yes", "--cwd", "/no/zeppelin", request=request)
    operator.model_says({"id": "zeppelin", "capability": "read_file", "needs": ["zeppelin2"]})
    operator.plan(request=request)
    operator.model.script = lambda request: Reply("no zeppelin here", status=400)
    operator.plan(request=request)
    stored = (operator.folder / "receipts.db").read_bytes()
    assert [outcome for _, outcome in operator.fates()] == ["planned", "refused", "refused", "bad_reply", "http_error"]
    assert not any(word in stored for word in (b"zeppelin", b"notes.md", b"other.md"))
    assert operator.receipts()[0]["payload_bytes"] == len(operator.model.received[-1])


def test_structured_output_can_be_switched_off(operator):
    operator.configure("json_schema = false")
    assert operator.plan()["model"]["used"]
    assert "response_format" not in operator.model.requests[0]


def test_a_request_that_is_only_a_files_text_is_not_sent(operator):
    run = operator.run("--model", "--yes", request="[Content of notes.md]:\nThe launch is on the ninth.")
    assert (run.status, operator.model.received, operator.fates()) == (1, [], [("refuse", "refused")])
