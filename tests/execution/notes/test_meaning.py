"""With real models, downloaded by name. One file, so that a run prepares the default model once."""

import json
import math
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import tomllib
from array import array
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from benchmarks.semantic import PARTS
from hermes_planner import Layer
from hermes_planner.evals.rig.model import reads_unless_given
from hermes_planner.execution.notes import health
from hermes_planner.execution.notes.meaning.client import closeness, stop_worker, worker_for
from hermes_planner.execution.notes.meaning.preparing import REQUIREMENTS, missing_extra
from hermes_planner.execution.notes.text.passages import chunks_of, embedded_part
from hermes_planner.execution.storage.home import data_folder
from support.files import write
from support.waiting import until

pytestmark = pytest.mark.skipif(
    sys.version_info >= (3, 14) and bool(missing_extra()),
    reason="on Python 3.14 the `test` extra does not install the `semantic` extra",
)
GARAGE, ANSWER = "When is the car due at the garage?", "Vehicle service: 14 March"
NOTES = {f"{path}.md": text for path, text, *_ in PARTS["tuning"]["notes"][:14]}
# Read before a test's scratch home takes the place of the user's.
HUB_CACHE = {"HF_HOME": os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))}


@pytest.fixture(scope="module")
def prepared(shared_notes):
    command = [sys.executable, "-m", "hermes_planner", "brain", "index", "--semantic", "--json"]
    environment = os.environ | {"HERMES_HOME": str(shared_notes.write(NOTES).home)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["embedded"] == len(NOTES)
    return Path(shared_notes.vault.index_folder)


def give_the_model(prepared, folder):
    shutil.copytree(prepared / "model", folder / "notes/model", copy_function=os.link)
    shutil.copytree(prepared / "vectors", folder / "notes/vectors")


@pytest.fixture
def notes(notes, prepared):
    """The same notes and vectors in a home of the test's own."""
    give_the_model(prepared, data_folder(notes.home))
    notes.write(NOTES).index()
    return notes


@pytest.fixture
def layer(notes):
    with Layer(notes.home, flags=["SHADOW", "READ", "BRAIN"]) as layer:
        yield layer


@pytest.fixture
def plan(layer, workspace):
    return lambda request: layer.plan(request, cwd=workspace, read=True)


def model_worker():
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return next((child for child in children if "meaning.worker" in "".join(child.cmdline())), None)


def without_the_runtimes_words(message):
    return re.sub(r"\(.*\);", "(CAUSE);", message)


def stored(notes, column):
    with closing(sqlite3.connect(f"{notes.vault.index_folder}/vectors/vectors.db")) as db:
        return dict(db.execute(f"SELECT path, {column} FROM notes"))


def test_the_remedy_for_a_missing_extra_installs_what_pyproject_lists():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["semantic"] == list(REQUIREMENTS)


def test_brain_search_finds_by_meaning_and_only_what_changed_is_embedded_again(notes, planner):
    (hit,) = planner("brain", "search", GARAGE, "--json")
    assert (hit["path"], hit["passages"]) == ("Reminders/March.md", [{"heading": "", "text": ANSWER}])
    assert planner("brain", "search", "What is my shoe size?", "--json") == []

    notes.write({"Flat.md": "The landlord wants 990 a month.", "New.md": "The cello needs new strings."})
    (notes.root / "Job.md").touch()
    (notes.root / "Eyes.md").unlink()
    assert planner("brain", "index", "--json")["embedded"] == 2
    assert stored(notes, "stamp").keys() == {*NOTES, "New.md"} - {"Eyes.md"}
    assert health.report(notes.home).summary.rpartition(" UTC")[2] == ", 14 also by meaning"

    planner("brain", "index", "--no-semantic")
    assert sorted(os.listdir(notes.vault.index_folder)) == ["index.db", "last-run.json"]
    assert planner("brain", "search", "car garage", "--json") == []


def test_a_question_about_ones_own_life_is_searched_unasked_and_nothing_else_is(plan, planner):
    answers = {
        GARAGE: ANSWER,
        f"check my notes: {GARAGE}": ANSWER,
        "Check my notes. Who fixed our fridge?": "Olsen",
        "What do my notes say about the dog?": "rabies",
        "¿Cuándo tengo cita con el dentista?": "Dr Rao",
        "여권 만료일이 언제야?": "3 May 2031",
        "Which day do I put the trash out?": "Tuesdays",
    }
    assert [request for request, answer in answers.items() if answer not in plan(request)["briefing"]] == []
    others = [
        *PARTS["tuning"]["general"],
        "What is my shoe size?",
        "Remind me to take the car to the garage",
        f"Don't look at my notes. {GARAGE}",
        f"Thoughts?\n> {GARAGE}",
    ]
    assert [other for other in others if any("note" in task["capability"] for task in plan(other)["tasks"])] == []

    planner("demote", "search_notes:close-to-a-note")
    assert [task["verdict"] for task in plan(GARAGE)["tasks"]] == ["rehearse"] and not plan(GARAGE)["briefing"]
    assert ANSWER in plan(f"check my notes: {GARAGE}")["briefing"]


def test_what_is_withheld_excluded_or_gone_is_not_found_by_its_meaning(notes, plan, planner):
    notes.configure('exclude = ["Diary/"]')
    safe = "The cello needs new strings."
    notes.write({"Diary/Monday.md": "I am in love.", "Passwords.md": "Sailing club: tr0ub4dor"})
    notes.write({"Music.md": f"{safe}\n\nThe password of the sailing club is tr0ub4dor."})
    planner("brain", "index")
    digests = {path: list(array("q", blob)) for path, blob in stored(notes, "digests").items() if path not in NOTES}
    (chunk,) = chunks_of("Music.md", embedded_part("Music.md", safe))
    assert digests == {"Music.md": [chunk.digest], "Passwords.md": []}
    assert not plan("check my notes: how do I log in at the yacht association?")["briefing"]

    # Each of these holds at once, while the vectors are still those of before.
    asked = [GARAGE, "Who fixed our fridge?", "How high is our rent?", "When is the dog being vaccinated?"]
    assert all(plan(request)["briefing"] for request in asked)
    before = {path: stored(notes, "digests")[path] for path in ("Reminders/March.md", "Appliances.md", "Flat.md")}
    with closing(sqlite3.connect(f"{notes.vault.index_folder}/vectors/vectors.db")) as holding:
        holding.execute("BEGIN IMMEDIATE")
        notes.configure('exclude = ["Reminders"]')
        notes.write({"Appliances.md": "Nothing here.", "Flat.md": f"# Password\n{NOTES['Flat.md']}"})
        (notes.root / "Biscuit.md").unlink()
        briefings = "".join(plan(request)["briefing"] for request in asked)
        assert before.items() <= stored(notes, "digests").items()
    assert [name for name in (*before, "Biscuit.md") if name in briefings] == []
    # A search starts the run that removes them.
    until(
        lambda: plan("check my notes: car") and {"Reminders/March.md", "Biscuit.md"}.isdisjoint(stored(notes, "stamp"))
    )


def test_a_late_worker_leaves_the_turn_to_words_and_serves_a_later_one(notes, layer, plan, workspace):
    assert ANSWER in plan(GARAGE)["briefing"]
    worker = model_worker()
    threads = [Path(f"/proc/{worker.pid}/task/{thread.id}/status").read_text() for thread in worker.threads()]
    assert all("Seccomp:\t2" in status and "NoNewPrivs:\t1" in status for status in threads)
    config = data_folder(notes.home) / "config.toml"
    config.write_text(config.read_text().replace("30000", "5000"))
    worker.send_signal(signal.SIGSTOP)
    try:
        assert ANSWER in layer.begin("check my notes: vehicle", cwd=workspace).briefing
        assert layer.begin(GARAGE, cwd=workspace).briefing == ""
    finally:
        worker.send_signal(signal.SIGCONT)
    assert ANSWER in plan(GARAGE)["briefing"] and model_worker() == worker
    layer.close()
    until(lambda: not model_worker())


def test_closeness_to_other_texts_is_given_for_all_of_them_or_for_none(notes):
    others = [f"The skill number {number}" for number in range(50)]
    try:
        assert closeness(notes.vault, "hello", True, 60).notes
        worker = worker_for(notes.vault, True)
        with closing(worker.connect({"text": "hi", "others": others, "stop_at": 0}, time.monotonic() + 60, 60)) as late:
            assert json.loads(late.receive(time.monotonic() + 60))[2] == []
        scores = closeness(notes.vault, others[7], True, 60, others).others
        assert (len(scores), scores.index(max(scores))) == (50, 7)
    finally:
        stop_worker(notes.vault.index_folder)


def test_with_a_damaged_model_words_answer_and_nothing_is_downloaded(
    notes, plan, planner, model, monkeypatch, snapshot
):
    monkeypatch.setenv("HF_ENDPOINT", model.url)
    until(model_worker)
    folder = Path(notes.vault.index_folder, "model")
    for name in ("model.onnx", "model.json"):  # The files are links to the shared model's.
        kept = (folder / name).read_bytes()[:100_000]
        (folder / name).unlink()
        (folder / name).write_bytes(kept)
    assert without_the_runtimes_words(planner("brain", "index", status=2)) == snapshot(name="index")
    assert ANSWER in plan("check my notes: vehicle")["briefing"] and plan(GARAGE)["tasks"] == []
    assert planner("brain", "search", "vehicle") == snapshot(name="search")
    assert model.received == [] and not (notes.home.parent / ".cache").exists()


def test_skills_and_habits_are_matched_by_meaning(notes, plan, workspace):
    skills = {"slides": "Create PowerPoint presentations and pitch decks", "invoices": "Bill a client for hours worked"}
    for name, description in skills.items():
        write(notes.home, {f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: {description}\n---\nGo."})
    write(workspace, {"o1.csv": "loaves,40", "w2.csv": "sold,7"})
    recipe = (
        '[[recipes]]\nid = "{}"\nrequest = "{example}"\nexamples = ["{example}"]\nkeywords = {}\nsimilarity = 0.6\n'
    )
    recipe += 'reads = [{{capability = "read_file", arguments = {{path = "{}"}}}}]\n'
    book = recipe.format("a", '["bakery"]', "o1.csv", example="how's the bakery doing?")
    book += recipe.format("b", '["weekly", "sales"]', "w2.csv", example="weekly sales report")
    write(data_folder(notes.home), {"recipes.toml": book})

    def reads():
        requests = [
            "Erstelle eine Präsentation",
            "how is the bread shop going?",
            "monthly sales report",
            "how's the butcher doing?",
        ]
        tasks = [task for request in requests for task in plan(request)["tasks"]]
        return [task["arguments"] for task in tasks if task["capability"] in ("skill_view", "read_file")]

    assert reads() == [{"name": "slides"}, {"path": "o1.csv"}]
    shutil.rmtree(f"{notes.vault.index_folder}/model")
    assert reads() == []
    until(lambda: not model_worker())


def test_a_ready_onnx_model_serves_and_agrees_with_the_same_weights_converted_here(
    notes, planner, shown, tmp_path, monkeypatch, snapshot
):
    monkeypatch.setenv("HF_HOME", HUB_CACHE["HF_HOME"])
    wanted = "'Xenova/all-MiniLM-L6-v2', allow_patterns=['tokenizer.json', 'onnx/model.onnx']"
    fetch = f"from huggingface_hub import snapshot_download; print(snapshot_download({wanted}))"
    fetched = Path(subprocess.check_output([sys.executable, "-c", fetch], text=True).strip())
    (folder := tmp_path / "my model").mkdir()
    for file in ("onnx/model.onnx", "tokenizer.json"):
        (folder / Path(file).name).symlink_to(fetched / file)
    vectors = []
    for name in (folder, "sentence-transformers/all-MiniLM-L6-v2"):
        assert planner("brain", "index", "--semantic", "--model", name, "--json")["embedded"] == len(NOTES)
        vectors.append(array("b", stored(notes, "vectors")["Appliances.md"]))
    cosine = sum(a * b for a, b in zip(*vectors, strict=True)) / math.prod(math.hypot(*each) for each in vectors)
    assert 0.98 < cosine < 1

    def refusal(model):
        return without_the_runtimes_words(shown("brain", "index", "--semantic", "--model", model, status=2))

    # A model that cannot be used leaves the one in use as it is.
    (folder / "model.onnx").unlink()
    assert refusal(folder) == snapshot(name="no graph")
    (folder / "model.onnx").write_text("not a graph")
    assert refusal(folder) == snapshot(name="a bad graph")
    assert refusal(tmp_path / "typo") == snapshot(name="no folder")
    assert planner("brain", "search", "Who fixed our fridge?", "--json")[0]["path"] == "Appliances.md"


def test_in_a_real_turn_the_first_model_call_has_the_answer(prepared, shared_notes, hermes, model):
    hermes.configure_planner(f"deadline_ms = 60000\n[brain]\nvault = {json.dumps(str(shared_notes.root))}")
    give_the_model(prepared, hermes.data)
    hermes.extra_environment["PYTHONPROFILEIMPORTTIME"] = "1"
    model.script = reads_unless_given("no such file.md", "14 March")
    done = hermes.run("-z", GARAGE, flags=("SHADOW", "READ", "BRAIN"))
    (request,) = model.requests
    assert ANSWER in request["messages"][-1]["content"] and "Olsen" not in str(request)
    (receipt,) = hermes.receipts()
    assert receipt["record"] == {"search_notes:close-to-a-note": {"briefed": 1}} and "14 March" not in str(receipt)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "pluggy" in imported and imported.isdisjoint({"huggingface_hub", "numpy", "onnxruntime", "sentencepiece"})
