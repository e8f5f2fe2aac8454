import posixpath

from hermes_planner import Ref, Task
from hermes_planner.execution.read.catalog import CAPABILITIES
from hermes_planner.execution.scoring.calls import recorded_call
from hermes_planner.execution.scoring.scoring import score
from hermes_planner.planner.calls import Call
from support.plans import task


def scored(tasks, *rounds, briefed=()):
    calls = [
        recorded_call(Call(tool, arguments, round=n)) for n, calls in enumerate(rounds, 1) for tool, arguments in calls
    ]
    briefable = [task.id for task in tasks if task.effect == "read"]
    return score(
        tasks, calls, CAPABILITIES, lambda path: posixpath.normpath(posixpath.join("/w", path)), briefable, briefed
    )


def read(path):
    return "read_file", {"path": path}


def test_a_call_is_avoidable_only_while_every_earlier_one_was():
    tasks = [task("a", path="a.md"), task("b", path="b.md"), task("c", path="c.md")]
    scores = scored(tasks, [read("/w/a.md")], [read("x.md")], [read("./b.md")])
    assert (scores.avoidable_calls, scores.precision, scores.recall, scores.unused) == (1, 0.667, 0.667, ("c",))
    assert scored(tasks, [read("a.md"), read("x.md")]).avoidable_calls == 0


def test_cat_and_ls_count_as_the_file_tools():
    tasks = [task("a", path="a b.md"), task("l", "search_files", path="src", depth=1)]
    shell = [("terminal", {"command": command}) for command in ("cat 'a b.md'", "ls -la src/")]
    assert scored(tasks, shell).avoidable_calls == 1
    assert scored(tasks, [("terminal", {"command": "cat 'a b.md' > c"})]).unforeseen_writes == ("terminal",)


def test_a_reference_stands_for_a_read_that_followed_the_search():
    tasks = [task("s", "search_files", pattern="total", target="content"), task("r", path=Ref(task="s"), needs=["s"])]
    assert scored(tasks, [("search_files", {"pattern": "def total"})], [read("sums.py")]).precision == 1
    assert scored(tasks, [read("sums.py")]).precision == 0


def test_a_briefed_read_is_no_miss_and_a_repeat_is_counted():
    tasks = [task("a", path="a.md"), task("b", path="b.md")]
    scores = scored(tasks, [read("a.md")], briefed=["a", "b"])
    assert (scores.precision, scores.briefed, scores.read_again, scores.avoidable_calls) == (None, 2, 1, 0)


def test_notes_are_no_false_alarm_since_the_agent_has_no_such_tool():
    scores = scored([task("a", path="a.md"), task("n", "search_notes", query="boiler")], [read("a.md")])
    assert (scores.precision, scores.unused, list(scores.capabilities)) == (1, (), ["read_file"])


def test_a_search_counts_under_its_targets_older_name():
    tasks = [task("s", "search_files", pattern="total", target="content")]
    assert scored(tasks, [("search_files", {"pattern": "total", "target": "grep"})]).precision == 1


def test_a_shell_command_is_an_unforeseen_write_only_if_it_may_write():
    def writes(*commands, tasks=()):
        return scored(tasks, [("terminal", {"command": command}) for command in commands]).unforeseen_writes

    assert writes("df -h", "tail -n 50 app.log | grep -c ERROR", "cd src && git log --oneline -5") == ()
    assert writes("df -h", "git log > log.txt") == writes("tail a & rm b") == ("terminal",)
    look = Task(id="d", capability="terminal", arguments={"goal": "disk space"}, effect="read")
    assert (writes("df -h", tasks=[look]), writes("rm -r build", tasks=[look])) == ((), ("terminal",))
