def test_several_calls_are_approved_by_one_command_which_runs_none_if_an_id_is_wrong(conversation, planner):
    for text in ("One", "Two"):
        conversation.call("memory", {"action": "add", "content": text})
    first, second = (action.id for action in conversation.queue.waiting())
    planner("queue", "approve", first, "nonesuch", status=2)
    approved = planner("queue", "approve", second, first[:8], "--json")
    assert [(a["id"], a["state"]) for a in (approved, *approved["others"])] == [(first, "granted"), (second, "granted")]
