import json

from support.entries import ending, opening, whole


def exported(planner, *options):
    return [json.loads(line) for line in planner("receipts", "export", *options).splitlines()]


def test_export_gives_each_receipt_on_one_line_with_the_agents_ids(agent, planner, snapshot):
    agent.turns(3, request="a\nb\u2028c \x1b[31m 예산")
    lines = exported(planner)
    assert lines == planner("receipts", "--json")[::-1]
    assert [(line["session"], line["turn"]) for line in lines] == [("s0", "t0"), ("s1", "t1"), ("s2", "t2")]
    assert planner("receipts", "export").replace("\n", "").isprintable()
    assert exported(planner, "--after", lines[0]["id"]) == lines[1:]
    assert exported(planner, "--after", lines[-1]["id"]) == []
    assert planner("receipts", "export", "--after", "nothing", status=2) == snapshot


def test_a_collector_that_follows_the_last_id_misses_no_outcome(store, planner):
    collected, mark = {}, ()
    for entries in ([*whole("a"), opening("slow")], [opening("b")], [ending("b"), *whole("c"), ending("slow")], []):
        store.extend(entries)
        for line in exported(planner, *mark):
            collected[line["id"]], mark = line["outcome"], ("--after", line["id"])
    assert collected == dict.fromkeys(["a", "slow", "b", "c"], "completed")
