import pytest

from hermes_planner import Layer, Ref
from hermes_planner.planner.guesses import GUESSES
from support.files import write
from support.plans import Fixed, task

LISTING = "search_files:lay-of-the-land"
UNASKED, ASKED = "Read budget.md in the workspace", "List the files here"


def listing(planner, agent, request):
    tasks = planner("plan", request, "--cwd", agent.workspace, "--json")["tasks"]
    return next(task["verdict"] for task in tasks if task["capability"] == "search_files")


def test_a_guess_is_rehearsed_and_scored_alone_until_it_is_promoted(agent, planner, small_suite, whole):
    agent.turns(20, request=UNASKED)
    assert (listing(planner, agent, UNASKED), listing(planner, agent, ASKED)) == ("rehearse", "brief")
    report = planner("report", "--json")
    rows = {row["capability"]: row for row in report["capabilities"]}
    assert (rows[LISTING]["rung"], rows["search_files"]["rung"]) == ("rehearse", "brief")
    assert [rows[LISTING]["precision"][name] for name in ("hits", "total")] == [0, 20]
    assert [(miss["capability"], miss["turns"]) for miss in report["misses"]] == [("search_files", 20)]
    whole(planner("promote", LISTING, status=1))
    planner("promote", LISTING, "--force", "--reason", "a trial")
    assert listing(planner, agent, UNASKED) == "brief"


def test_an_unasked_read_is_no_higher_than_its_capability(agent, planner, small_suite):
    planner("promote", LISTING, "--force", "--reason", "a trial")
    planner("demote", "search_files")
    assert listing(planner, agent, UNASKED) == "rehearse"


def test_a_demoted_recipe_takes_down_what_needs_it_and_nothing_else(agent, planner):
    search = task("a", "search_files", pattern="*").model_copy(update={"rule_id": "recipe-r1"})
    tasks = (search, task("b", needs=("a",), path=Ref(task="a")), task("c", path="budget.md"))
    planner("demote", "search_files:recipe-r1")
    with Layer(plugins=[Fixed(*tasks)]) as layer:
        plan = layer.plan("hello", cwd=agent.workspace)
    assert [task["verdict"] for task in plan["tasks"]] == ["rehearse", "rehearse", "brief"]


FILES = {"todo.md": "Milk", "deploy/nginx.conf": "listen 80;", "docs/a.md": "A", "bot.log": "ERROR", "run.py": "x = 1"}


@pytest.mark.parametrize(
    ("request_", "guess"),
    [
        ("check the nginx config", "read_file:described-in-the-request"),
        ("what's on my todo list?", "read_file:words-of-its-name"),
        ("summarise the docs folder", "read_file:few-files-in-the-folder"),
        ("why does parse_row drop the last line of every order?", "read_file:likely-hit"),
        ("the site built from docs/ looks broken on my phone", "search_files:mentioned-in-passing"),
        ("why did the bot crash?", "read_log:trouble-in-the-request"),
    ],
)
def test_what_was_not_asked_for_starts_at_rehearse(workspace, planner, request_, guess):
    tasks = planner("plan", request_, "--cwd", write(workspace, FILES), "--json")["tasks"]
    assert guess in GUESSES
    assert {task["verdict"] for task in tasks if f"{task['capability']}:{task['rule_id']}" == guess} == {"rehearse"}


def test_a_guess_that_a_habit_also_makes_is_briefed(workspace, folder, planner):
    reads = '[{capability = "read_file", arguments = {path = "todo.md"}}]'
    recipe = f'version = 1\n[[recipes]]\nid = "r1"\nrequest = "whats on my todo list"\nreads = {reads}\n'
    write(folder, {"recipes.toml": recipe})
    plan = planner("plan", "what's on my todo list?", "--cwd", write(workspace, FILES), "--read", "--json")
    assert "Milk" in plan["briefing"]


def test_a_stored_rung_for_a_rule_that_is_gone_is_ignored(folder, planner, whole):
    gone = 'version = 1\n[rungs]\n"read_file:like-the-last-file" = "shadow"\n'
    write(folder, {"authority.toml": gone, "demotions.toml": gone})
    status = planner("status", "--json")
    assert (
        "like-the-last-file" not in str(status) + planner("report", "--details")
        and status["rungs"]["read_file"] == "brief"
    )
    whole(planner("demote", "read_file:like-the-last-file", status=2))
