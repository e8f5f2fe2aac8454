from hermes_planner import Layer, Ref
from hermes_planner.planner import strategy
from hermes_planner.policy.authority.unasked import RULES
from support.plans import Fixed, task

LISTING = "search_files:lay-of-the-land"
UNASKED, ASKED = "Read budget.md in the workspace", "List the files here"


def listing(planner, agent, request):
    tasks = planner("plan", request, "--cwd", agent.workspace, "--json")["tasks"]
    return next(task["verdict"] for task in tasks if task["capability"] == "search_files")


def test_a_listing_that_the_agent_never_wants_is_demoted_alone_and_stays_in_the_report(agent, planner, small_suite):
    agent.turns(20, request=UNASKED)
    assert (listing(planner, agent, UNASKED), listing(planner, agent, ASKED)) == ("rehearse", "brief")
    report = planner("report", "--json")
    rows = {row["capability"]: row for row in report["capabilities"]}
    assert (rows[LISTING]["rung"], rows["search_files"]["rung"]) == ("rehearse", "brief")
    assert [rows[LISTING]["precision"][name] for name in ("hits", "total")] == [0, 20]
    assert [(miss["capability"], miss["turns"]) for miss in report["misses"]] == [("search_files", 20)]
    assert "30 more scored turns" in planner("promote", LISTING, status=1)
    planner("promote", LISTING, "--force", "--reason", "a trial")
    assert listing(planner, agent, UNASKED) == "brief"


def test_an_unasked_read_is_no_higher_than_its_capability(agent, planner):
    planner("demote", "search_files")
    assert listing(planner, agent, UNASKED) == "rehearse"


def test_a_demoted_recipe_takes_down_what_needs_it_and_nothing_else(agent, planner):
    search = task("a", "search_files", pattern="*").model_copy(update={"rule_id": "recipe-r1"})
    tasks = (search, task("b", needs=("a",), path=Ref(task="a")), task("c", path="budget.md"))
    planner("demote", "search_files:recipe-r1")
    with Layer(plugins=[Fixed(*tasks)]) as layer:
        plan = layer.plan("hello", cwd=agent.workspace)
    assert [task["verdict"] for task in plan["tasks"]] == ["rehearse", "rehearse", "brief"]


def test_every_unasked_read_comes_from_a_rule_of_the_planner(planner):
    assert set(RULES) <= {
        rule.id for rule in (*strategy.OPENING, *strategy.NAMED_FILES, *strategy.EACH_STEP, *strategy.CLOSING)
    }
    assert "`report` lists them" in planner("demote", "search_files:no-such-rule", status=2)
